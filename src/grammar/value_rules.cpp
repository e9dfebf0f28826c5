#include "grammar/value_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "grammar/member_orders.hpp"
#include "grammar/number_rules.hpp"
#include "grammar/string_rules.hpp"
#include "waste/error.hpp"

namespace waste::grammar {

ValueRules::ValueRules(Rules& rules, const Schema& schema, Notation notation)
    : rules_(rules), schema_(schema), notation_(std::move(notation)), names_(schema.nodes().size()) {
  const bool is_json = notation_.quote.empty();
  if (is_json && notation_.is_spacing_free) space_ = rules_.space();
  const std::string after = is_json && space_.empty() ? " " : "";
  comma_ = sequence({literal(fmt::format(",{}", after)), space_});
  colon_ = sequence({literal(fmt::format(":{}", after)), space_.empty() ? "" : "\" \"?"});
}

std::string ValueRules::value(std::size_t node) {
  if (!names_[node].empty()) return names_[node];
  const bool has_parts = std::ranges::any_of(
      shapes(node), [](const Shape& shape) { return shape.kind == Kind::array || shape.kind == Kind::object; });
  if (!has_parts) return names_[node] = rules_.add(choice_of(shapes(node)));

  // By a list, since references can chain nodes far deeper than the stack.
  names_[node] = rules_.reserve();
  undefined_.push_back(node);
  if (!std::exchange(is_defining_, true)) {
    while (!undefined_.empty()) {
      const std::size_t next = undefined_.back();
      undefined_.pop_back();
      rules_.define(names_[next], choice_of(shapes(next)));
    }
    is_defining_ = false;
  }
  return names_[node];
}

std::string ValueRules::choice_of(const Node& node) {
  std::vector<std::string> choices;
  choices.reserve(node.size());
  for (const Shape& shape : node) choices.push_back(value(shape));
  return one_of(choices);
}

std::string ValueRules::value(const Shape& shape) {
  switch (shape.kind) {
    case Kind::null:
      return literal("null");
    case Kind::boolean:
      return one_of({literal("true"), literal("false")});
    case Kind::integer:
    case Kind::number:
      return number_rule(rules_, shape);
    case Kind::string:
      if (notation_.quote.empty()) return json_string_rule(rules_, shape);
      return sequence({literal(notation_.quote), raw(shape, notation_.quote), literal(notation_.quote)});
    case Kind::array:
      return sequence({literal("["), space_,
                       items(shape, [&](std::size_t node) { return value(node); }, comma_), space_, literal("]")});
    case Kind::object:
      return sequence({literal("{"), space_, object(shape), space_, literal("}")});
    case Kind::constant:
      break;
  }
  return literal(constant(*shape.constant));
}

std::string ValueRules::constant(const OrderedJson& given) const {
  if (notation_.quote.empty()) return write_json(given, JsonStyle::spaced);
  if (given.is_string())
    return fmt::format("{0}{1}{0}", notation_.quote, unescaped(given.get_ref<const std::string&>()));
  if (!given.is_structured()) return write_json(given);
  std::string inside;
  for (const auto& item : given.items()) {
    inside += fmt::format("{}{}{}", inside.empty() ? "" : ",",
                          given.is_object() ? fmt::format("{}:", unescaped(item.key())) : "", constant(item.value()));
  }
  return given.is_object() ? fmt::format("{{{}}}", inside) : fmt::format("[{}]", inside);
}

bool ValueRules::is_text(const Shape& shape) {
  return shape.kind == Kind::string || (shape.kind == Kind::constant && shape.constant->is_string());
}

std::string ValueRules::raw(const Shape& text, const std::string& end) {
  if (text.kind == Kind::constant) return literal(unescaped(text.constant->get_ref<const std::string&>()));
  return raw_string_rule(rules_, text, end);
}

std::string ValueRules::items(const Shape& array, const std::function<std::string(std::size_t)>& item,
                              const std::string& separator) {
  const std::size_t first = std::min(array.first_items.size(), array.most);
  std::string rest;
  if (array.most > first) {
    const std::string other = item(array.others);
    const std::size_t least = array.least - std::min(array.least, first + 1);
    rest = sequence(
        {first > 0 ? separator : "", other,
         repeated(sequence({separator, other}), least, array.most == unbounded ? unbounded : array.most - first - 1)});
    if (array.least <= first) rest = maybe(rest);
  }
  for (std::size_t count = first; count > 0; --count) {
    rest = sequence({count > 1 ? separator : "", item(array.first_items[count - 1]), rest});
    if (array.least < count) rest = maybe(rest);
  }
  return rest;
}

std::string ValueRules::object(const Shape& shape) {
  const auto member = [&](const std::string& key, std::size_t node) { return sequence({key, colon_, value(node)}); };
  if (!notation_.quote.empty())
    return members(shape, {[](std::string_view name) { return std::string(name); }, member, comma_});

  std::vector<std::string> named;
  named.reserve(shape.properties.size());
  for (const Property& property : shape.properties)
    named.push_back(member(literal(write_json(property.name)), property.node));
  if (!shape.writes_others) return arrange(shape, named, "", comma_);
  const std::string key = !named.empty() ? other_name_rule(rules_, shape.properties)
                          : shape.pattern.empty()
                              ? value(shape.other_names)
                              : json_string_rule(rules_, {.kind = Kind::string, .pattern = shape.pattern});
  return arrange(shape, named, member(key, shape.others), comma_);
}

std::string ValueRules::bare_name(const Shape& object) {
  if (!object.pattern.empty()) return raw({.kind = Kind::string, .pattern = object.pattern}, ">");
  std::vector<std::string> choices;
  for (const Shape& name : shapes(object.other_names)) {
    const bool is_listed = name.kind == Kind::constant || !name.pattern.empty() || !name.format.empty();
    constexpr std::size_t longest = 64;
    choices.push_back(is_listed
                          ? raw(name, ">")
                          : repeated(R"([a-zA-Z0-9_.$@\-\u00C0-\uD7FF])", std::max<std::size_t>(name.least, 1),
                                     std::max<std::size_t>(std::min(name.most, std::max(name.least, longest)), 1)));
  }
  return rules_.add(one_of(choices));
}

std::string ValueRules::members(const Shape& object, const Members& syntax) {
  std::vector<std::string> named;
  named.reserve(object.properties.size());
  for (const Property& property : object.properties) {
    named.push_back(syntax.member(literal(syntax.spell(unescaped(property.name))), property.node));
  }
  // A bare name is not kept apart from the named ones, so under Rigour::whole it cannot stand beside them.
  const bool has_others = object.writes_others && (named.empty() || schema_.rigour() == Rigour::structure);
  return arrange(object, named, has_others ? syntax.member(bare_name(object), object.others) : "", syntax.separator);
}

std::string ValueRules::arrange(const Shape& object, const std::vector<std::string>& named, const std::string& other,
                                const std::string& separator) {
  MemberList list{.separator = separator, .may_be_empty = object.least == 0};
  for (std::size_t i = 0; i < named.size(); ++i)
    list.named.push_back({rules_.add(named[i]), object.properties[i].is_required});
  list.most_others = object.most == unbounded ? unbounded : object.most - named.size();
  if (!other.empty() && list.most_others > 0) list.other = rules_.add(other);
  return schema_.rigour() == Rigour::whole ? in_order(rules_, list) : in_any_order(rules_, list);
}

std::string schema_grammar(const std::string& schema, const std::string& field) {
  OrderedJson parsed;
  try {
    parsed = parse_ordered_json(schema, field);
  } catch (const Error& error) {
    throw Error(ErrorCode::invalid_argument, error.what(), field);
  }
  const Schema whole(std::move(parsed), Rigour::whole, field);
  Rules rules;
  return rules.finish(ValueRules(rules, whole, {}).value(), field);
}

}  // namespace waste::grammar
