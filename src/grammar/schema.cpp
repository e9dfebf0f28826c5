#include "grammar/schema.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "grammar/number_rules.hpp"
#include "grammar/schema_terms.hpp"
#include "grammar/string_rules.hpp"
#include "support/strings.hpp"

namespace waste::grammar {
namespace {

struct TypeKeywords {
  const char* name;
  Kind kind;
  std::vector<const char*> keywords;
  std::vector<const char*> unenforceable;
};

const std::array<TypeKeywords, 7>& json_types() {
  static const std::array<TypeKeywords, 7> types{{
      {"object",
       Kind::object,
       {"properties", "required", "additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames",
        "minProperties", "maxProperties"},
       {"dependentRequired", "dependentSchemas", "dependencies"}},
      {"array",
       Kind::array,
       {"items", "prefixItems", "additionalItems", "minItems", "maxItems", "uniqueItems"},
       {"contains", "unevaluatedItems"}},
      {"string", Kind::string, {"minLength", "maxLength", "pattern", "format"}, {}},
      {"number", Kind::number, {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}, {}},
      {"integer", Kind::integer, {}, {}},
      {"boolean", Kind::boolean, {}, {}},
      {"null", Kind::null, {}, {}},
  }};
  return types;
}

/// Makes the nodes of one schema: one for each list of terms that some value must satisfy.
class NodeMaker {
 public:
  NodeMaker(const OrderedJson& root, Rigour rigour, const std::string& field)
      : document_(root, field), is_whole_(rigour == Rigour::whole) {
    node_for({&root});
  }

  std::vector<Node> make() {
    while (nodes_.size() < terms_.size()) {
      const std::size_t node = nodes_.size();
      nodes_.emplace_back();
      for (const Branch& branch : document_.branches(terms_[node])) add_shapes(node, branch);
    }
    for (const Rivalry& rivalry : rivalries_) settle(rivalry);
    for (Node& node : nodes_) std::erase_if(node, [](const Shape& shape) { return shape.is_unmeant; });
    remove_impossible(nodes_);
    if (nodes_[0].empty()) {
      document_.refuse("no value satisfies it; check its \"type\", \"enum\", \"required\" and bounds");
    }
    return std::move(nodes_);
  }

 private:
  /// A shape from one branch of a oneOf, whose values must not also be valid for the others.
  struct Rivalry {
    std::size_t node, shape;
    const OrderedJson* term;
    std::size_t taken;
  };

  std::size_t node_for(const Terms& terms) {
    const auto [place, is_new] = numbers_.try_emplace(terms, terms_.size());
    if (is_new) terms_.push_back(terms);
    return place->second;
  }

  void require(bool holds, const OrderedJson& term, const char* keyword, std::string_view complaint) const {
    if (!holds) document_.refuse(term, keyword, complaint);
  }

  /// The last term that has the keyword, or null.
  static const OrderedJson* holder(const Terms& terms, const char* keyword) {
    const OrderedJson* found = nullptr;
    for (const OrderedJson* term : terms) found = term->contains(keyword) ? term : found;
    return found;
  }

  void refuse_any(const Terms& terms, const std::vector<const char*>& keywords, const char* complaint) const {
    for (const char* keyword : keywords) {
      const OrderedJson* term = holder(terms, keyword);
      if (term != nullptr && is_whole_) document_.refuse(*term, keyword, complaint);
    }
  }

  bool allows_type(const OrderedJson& term, std::string_view name) const {
    const OrderedJson& type = member(term, "type");
    if (type.is_null() || (!is_whole_ && name == "null" && member(term, "nullable") == true)) return true;
    bool allows = false;
    for (const OrderedJson& word : type) {
      const std::string named = word.is_string() ? ascii_lower(word.get_ref<const std::string&>()) : "";
      const bool is_known = std::ranges::any_of(json_types(), [&](const auto& known) { return named == known.name; });
      require(is_known || !is_whole_, term, "type", fmt::format("has the unknown type {}", write_json(word)));
      allows = allows || !is_known || named == name || (named == "number" && name == "integer");
    }
    return allows;
  }

  void add_shapes(std::size_t node, const Branch& branch) {
    const Terms& terms = branch.terms;
    refuse_any(terms, {"not", "then", "else", "$dynamicRef", "$recursiveRef"}, "cannot be enforced");
    const auto describes = [&](const TypeKeywords& type) {
      return std::ranges::any_of(type.keywords, [&](const char* word) { return holder(terms, word) != nullptr; });
    };
    const bool implies_type = holder(terms, "type") == nullptr && std::ranges::any_of(json_types(), describes);

    Node shapes;
    for (const TypeKeywords& type : json_types()) {
      if (!std::ranges::all_of(terms, [&](const OrderedJson* term) { return allows_type(*term, type.name); })) continue;
      if (type.kind == Kind::integer && !shapes.empty() && is_number(shapes.back())) continue;
      refuse_any(terms, type.unenforceable, "cannot be enforced");
      shapes.push_back(shape_of(type.kind, terms));
      shapes.back().is_unmeant = implies_type && !describes(type);
    }
    if (holder(terms, "enum") != nullptr || holder(terms, "const") != nullptr) shapes = constants(terms, shapes);

    document_.spend(shapes.size());
    for (Shape& shape : shapes) {
      for (const auto& [term, taken] : branch.choices) {
        if (!is_whole_ || shape.is_unmeant) continue;
        rivalries_.push_back({node, nodes_[node].size(), term, taken});
        if (!rivals_made_.insert(term).second) continue;
        for (const OrderedJson& rival : member(*term, "oneOf")) node_for({&rival});
      }
      nodes_[node].push_back(std::move(shape));
    }
  }

  static bool is_number(const Shape& shape) { return shape.kind == Kind::number || shape.kind == Kind::integer; }

  Node constants(const Terms& terms, const Node& shapes) {
    std::optional<std::vector<const OrderedJson*>> values;
    const auto keep_only = [&](const std::vector<const OrderedJson*>& listed) {
      if (!values) {
        values = listed;
        return;
      }
      document_.spend(values->size() * listed.size() / 64);
      std::erase_if(*values, [&](const OrderedJson* value) {
        return std::ranges::none_of(listed, [&](const OrderedJson* other) { return *other == *value; });
      });
    };
    for (const OrderedJson* term : terms) {
      if (term->contains("const")) keep_only({&member(*term, "const")});
      if (!term->contains("enum")) continue;
      const OrderedJson& all = member(*term, "enum");
      require(all.is_array() && !all.empty(), *term, "enum", "must be a list of values");
      std::vector<const OrderedJson*> listed;
      listed.reserve(all.size());
      for (const OrderedJson& value : all) listed.push_back(&value);
      keep_only(listed);
    }

    for (const OrderedJson* term : terms) {
      const OrderedJson& format = member(*term, "format");
      if (!is_whole_ || !format.is_string()) continue;
      document_.spend(64);  // for compiling a grammar
      require(have_format(*values, format.get<std::string>()), *term, "format",
              "cannot be enforced for every value of \"enum\" or \"const\"");
    }

    Node listed;
    constexpr const char* beside_values = "cannot be enforced beside \"enum\" or \"const\"";
    for (const OrderedJson* value : *values) {
      if (std::ranges::none_of(shapes, [&](const Shape& shape) { return may_hold(shape, *value); })) continue;
      if (value->is_object()) refuse_any(terms, json_types()[0].keywords, beside_values);
      if (value->is_array()) refuse_any(terms, json_types()[1].keywords, beside_values);
      if (value->is_string()) refuse_any(terms, {"pattern"}, beside_values);
      listed.push_back({.kind = Kind::constant, .constant = value});
    }
    return listed;
  }

  Shape shape_of(Kind kind, const Terms& terms) {
    Shape shape{.kind = kind};
    if (kind == Kind::array) describe_array(shape, terms);
    if (kind == Kind::object) describe_object(shape, terms);
    if (is_whole_ && is_number(shape)) describe_number(shape, terms);
    if (is_whole_ && kind == Kind::string) describe_string(shape, terms);
    return shape;
  }

  std::optional<double> number(const OrderedJson& term, const char* keyword) const {
    const OrderedJson& value = member(term, keyword);
    if (value.is_null()) return std::nullopt;
    require(value.is_number(), term, keyword, "must be a number within 64 bits");
    return value.get<double>();
  }

  void read_counts(Shape& shape, const Terms& terms, const char* least, const char* most) const {
    if (!is_whole_) return;
    constexpr double beyond_any_reply = 1e7;
    for (const OrderedJson* term : terms) {
      for (const char* keyword : {least, most}) {
        const std::optional<double> count = number(*term, keyword);
        if (!count || (keyword == most && *count > beyond_any_reply)) continue;
        require(*count >= 0 && *count == std::floor(*count) && *count <= beyond_any_reply, *term, keyword,
                "must be a whole number from 0 to 10,000,000");
        if (keyword == least) shape.least = std::max(shape.least, static_cast<std::size_t>(*count));
        if (keyword == most) shape.most = std::min(shape.most, static_cast<std::size_t>(*count));
      }
    }
  }

  /// `sign` is 1 for a lower bound and -1 for an upper one.
  void tighten(Bound& bound, const OrderedJson& term, const char* inclusive, const char* exclusive, double sign) const {
    const auto take = [&](const char* keyword, bool is_exclusive) {
      const std::optional<double> value = number(term, keyword);
      if (!value) return;
      require(sign * *value < 1e15, term, keyword, "leaves only numbers that are too large to enforce");
      if (sign * *value > sign * bound.value || (*value == bound.value && is_exclusive)) bound = {*value, is_exclusive};
    };
    // In draft 4 the second keyword is a switch on the first.
    take(inclusive, member(term, exclusive) == true);
    if (!member(term, exclusive).is_boolean()) take(exclusive, true);
  }

  void describe_number(Shape& shape, const Terms& terms) const {
    for (const OrderedJson* term : terms) {
      tighten(shape.lower, *term, "minimum", "exclusiveMinimum", 1);
      tighten(shape.upper, *term, "maximum", "exclusiveMaximum", -1);
      const std::optional<double> multiple = number(*term, "multipleOf");
      if (!multiple) continue;
      require(
          *multiple >= 1 && *multiple <= 1e9 && *multiple == std::floor(*multiple) && shape.multiple <= 1'000'000'000,
          *term, "multipleOf", "can be enforced only as a whole number from 1 to 1,000,000,000");
      shape.kind = Kind::integer;
      shape.multiple = std::lcm(shape.multiple, static_cast<std::int64_t>(*multiple));
    }
    if (shape.kind == Kind::integer) round_bounds(shape);
    const auto [keyword, complaint] = number_complaint(shape);
    if (keyword == nullptr) return;
    const OrderedJson* term = holder(terms, keyword);
    document_.refuse(term != nullptr ? *term : *terms.back(), keyword, complaint);
  }

  void read_once(std::string& text, const OrderedJson& term, const char* keyword) const {
    const OrderedJson& value = member(term, keyword);
    if (value.is_null()) return;
    require(value.is_string(), term, keyword, "must be a string");
    require(text.empty() || value == text, term, keyword, "cannot be enforced together with another");
    text = value.get<std::string>();
  }

  void describe_string(Shape& shape, const Terms& terms) const {
    read_counts(shape, terms, "minLength", "maxLength");
    for (const OrderedJson* term : terms) {
      read_once(shape.pattern, *term, "pattern");
      read_once(shape.format, *term, "format");
      if (member(*term, "format") == "lark") read_once(shape.lark, *term, "description");
    }
    if (holder(terms, "enum") != nullptr || holder(terms, "const") != nullptr) return;
    if (const auto [keyword, complaint] = prepare_string(shape); keyword != nullptr) {
      document_.refuse(*holder(terms, keyword), keyword, complaint);
    }
  }

  void describe_array(Shape& shape, const Terms& terms) {
    read_counts(shape, terms, "minItems", "maxItems");
    // Before 2020-12, a list under "items" stood for "prefixItems".
    const auto first_of = [](const OrderedJson& term) -> const OrderedJson& {
      return member(term, member(term, "items").is_array() ? "items" : "prefixItems");
    };
    std::size_t first_count = 0;
    for (const OrderedJson* term : terms) {
      require(first_of(*term).is_null() || first_of(*term).is_array(), *term, "prefixItems",
              "must be a list of schemas");
      require(!is_whole_ || member(*term, "uniqueItems") != true || shape.most <= 1, *term, "uniqueItems",
              "cannot be enforced");
      first_count = std::max(first_count, first_of(*term).size());
    }
    const auto item = [&](std::size_t index) {
      Terms applying;
      for (const OrderedJson* term : terms) {
        const OrderedJson& later = member(*term, member(*term, "items").is_array() ? "additionalItems" : "items");
        const OrderedJson& schema = index < first_of(*term).size() ? first_of(*term)[index] : later;
        if (!schema.is_null()) applying.push_back(&schema);
      }
      return node_for(applying);
    };
    document_.spend(first_count);
    shape.first_items.reserve(first_count);
    for (std::size_t index = 0; index < first_count; ++index) shape.first_items.push_back(item(index));
    shape.others = item(first_count);
  }

  /// What a term says of a property that it does not name, which another term may. Null if nothing.
  static const OrderedJson& for_unnamed(const OrderedJson& term, bool is_named_elsewhere) {
    if (term.contains("additionalProperties")) return member(term, "additionalProperties");
    const bool sees_others =
        term.contains("allOf") || term.contains("$ref") || term.contains("anyOf") || term.contains("oneOf");
    return member(term, is_named_elsewhere && sees_others ? "additionalProperties" : "unevaluatedProperties");
  }

  void describe_object(Shape& shape, const Terms& terms) {
    std::map<std::string, std::size_t> places;
    const auto named = [&](const std::string& name) -> Property& {
      const auto [place, is_new] = places.try_emplace(name, shape.properties.size());
      if (is_new) shape.properties.push_back({name});
      return shape.properties[place->second];
    };
    for (const OrderedJson* term : terms) {
      const OrderedJson& properties = member(*term, "properties");
      require(properties.is_null() || properties.is_object(), *term, "properties", "must be an object of schemas");
      for (const auto& property : properties.items()) named(property.key());
    }
    const std::size_t described = shape.properties.size();
    for (const OrderedJson* term : terms) {
      const OrderedJson& required = member(*term, "required");
      if (!is_whole_ && !required.is_array()) continue;
      for (const OrderedJson& name : required) {
        require(required.is_array() && name.is_string(), *term, "required", "must be a list of names");
        named(name.get<std::string>()).is_required = true;
      }
    }

    document_.spend(shape.properties.size() * terms.size() * (1 + shape.properties.size() / 256));
    for (std::size_t index = 0; index < shape.properties.size(); ++index) {
      Terms applying;
      for (const OrderedJson* term : terms) {
        const OrderedJson& own = member(member(*term, "properties"), shape.properties[index].name);
        const OrderedJson& schema = own.is_null() ? for_unnamed(*term, index < described) : own;
        if (!schema.is_null()) applying.push_back(&schema);
      }
      shape.properties[index].node = node_for(applying);
    }
    describe_other_properties(shape, terms, described > 0);
    check_property_counts(shape, terms);
  }

  void describe_other_properties(Shape& shape, const Terms& terms, bool describes_some) {
    Terms values;
    Terms names;
    bool has_patterns = false;
    for (const OrderedJson* term : terms) {
      const OrderedJson& patterns = member(*term, "patternProperties");
      has_patterns = has_patterns || !patterns.empty();
      if (!patterns.empty() && is_whole_) {
        require(patterns.is_object() && patterns.size() == 1 && shape.properties.empty() && shape.pattern.empty() &&
                    holder(terms, "propertyNames") == nullptr,
                *term, "patternProperties", "can be enforced only with one pattern, and no other word on the names");
        Shape name{.kind = Kind::string, .pattern = patterns.begin().key()};
        const auto [keyword, complaint] = prepare_string(name);
        require(keyword == nullptr, *term, "patternProperties", complaint);
        shape.pattern = name.pattern;
        values.push_back(&patterns.front());
      } else if (const OrderedJson& schema = for_unnamed(*term, false); !schema.is_null() && patterns.empty()) {
        values.push_back(&schema);
      }
      const OrderedJson& name = member(*term, "propertyNames");
      if (!is_whole_ || name.is_null() || name == OrderedJson{{"type", "string"}}) continue;
      require(shape.properties.empty(), *term, "propertyNames", "cannot be enforced beside named properties");
      names.push_back(&name);
    }
    names.push_back(&string_type_);
    shape.others = node_for(values);
    shape.other_names = node_for(names);
    shape.writes_others = (!describes_some || !values.empty() || has_patterns) &&
                          std::ranges::none_of(values, [](const OrderedJson* schema) { return *schema == false; });
  }

  /// Counts that the names do not settle would need a rule for each subset of them.
  void check_property_counts(Shape& shape, const Terms& terms) const {
    read_counts(shape, terms, "minProperties", "maxProperties");
    const std::size_t required = std::ranges::count(shape.properties, true, &Property::is_required);
    if (shape.least > std::max<std::size_t>(required, 1)) {
      document_.refuse(*holder(terms, "minProperties"), "minProperties",
                       "can be enforced only up to 1, or the number that are required");
    }
    if (shape.most < shape.properties.size()) {
      document_.refuse(*holder(terms, "maxProperties"), "maxProperties",
                       "cannot be enforced below the number of named properties");
    }
  }

  void settle(const Rivalry& rivalry) {
    Shape& ours = nodes_[rivalry.node][rivalry.shape];
    const OrderedJson& rivals = member(*rivalry.term, "oneOf");
    document_.spend(rivals.size() / 16);
    for (std::size_t index = 0; index < rivals.size(); ++index) {
      if (index == rivalry.taken) continue;
      for (const Shape& theirs : nodes_[numbers_.at({&rivals[index]})]) {
        if (!excludes(nodes_, ours, theirs)) leave_out_what_they_need(ours, theirs);
        require(
            excludes(nodes_, ours, theirs), *rivalry.term, "oneOf",
            "cannot be enforced, since a value may match two of its schemas; use \"anyOf\", or give each a required "
            "property with a \"const\" of its own");
      }
    }
  }

  /// As in a choice between two required properties: if just one that we may write would make a value theirs too.
  static void leave_out_what_they_need(Shape& ours, const Shape& theirs) {
    const auto is_needed = [&](const Property& optional) {
      return !optional.is_required && std::ranges::any_of(theirs.properties, [&](const Property& needed) {
        return needed.is_required && needed.name == optional.name;
      });
    };
    if (!ours.writes_others && std::ranges::count_if(ours.properties, is_needed) == 1)
      std::erase_if(ours.properties, is_needed);
  }

  SchemaDocument document_;
  bool is_whole_;
  const OrderedJson string_type_{{"type", "string"}};
  std::map<Terms, std::size_t> numbers_;
  std::vector<Terms> terms_;  ///< of each node, made or not
  std::vector<Node> nodes_;
  std::vector<Rivalry> rivalries_;
  std::set<const OrderedJson*> rivals_made_;
};

}  // namespace

Schema::Schema(OrderedJson schema, Rigour rigour, const std::string& field)
    : document_(std::make_shared<const OrderedJson>(std::move(schema))),
      rigour_(rigour),
      nodes_(NodeMaker(*document_, rigour, field).make()) {}

}  // namespace waste::grammar
