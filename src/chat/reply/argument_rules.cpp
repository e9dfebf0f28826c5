#include "chat/reply/argument_rules.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

namespace waste::chat {
namespace {

using grammar::Kind;
using grammar::Shape;

/// Arguments as tags round unquoted values. Its functions give expressions.
class TaggedArguments {
 public:
  TaggedArguments(grammar::Rules& rules, const text::Vocabulary& vocabulary, const CallSyntax& syntax,
                  grammar::ValueRules& values)
      : rules_(rules), vocabulary_(vocabulary), syntax_(syntax), values_(values) {}

  std::string members(const Shape& object) {
    const auto member = [&](const std::string& key, std::size_t node) {
      return syntax_.body == CallBody::pairs ? pair(key, node) : element(key, node);
    };
    return values_.members(object, {[](std::string_view name) { return std::string(name); }, member, ""});
  }

 private:
  std::string marked(const std::string& markup) const { return grammar::marked(markup, vocabulary_); }
  std::string marker(const std::string& markup) const { return grammar::literal(marked(markup)); }

  /// Some templates print these as Python does, and the reader takes them where the schema names the type.
  std::string not_text(const Shape& shape) {
    const bool may_be_python = shape.kind == Kind::boolean && syntax_.json_value_open.empty();
    return may_be_python ? grammar::one_of({values_.value(shape), "\"True\"", "\"False\""}) : values_.value(shape);
  }

  std::string pair(const std::string& key, std::size_t node) {
    const std::string padding = grammar::literal(syntax_.padding);
    std::vector<std::string> choices;
    for (const Shape& shape : values_.shapes(node)) {
      const bool is_text = grammar::ValueRules::is_text(shape);
      const bool is_flagged = !syntax_.json_value_open.empty();
      // Any text can hold the padding itself, and the model may leave that out.
      const bool is_any_text = shape.kind == Kind::string && shape.least == 0 && shape.most == grammar::unbounded &&
                               shape.pattern.empty() && shape.format.empty();
      choices.push_back(grammar::sequence(
          {marker(is_flagged && !is_text ? syntax_.json_value_open : syntax_.value_open), is_any_text ? "" : padding,
           is_text ? values_.raw(shape, marked(syntax_.value_close)) : not_text(shape), is_any_text ? "" : padding}));
    }
    const bool value_has_own_tag = !syntax_.value_open.empty() && syntax_.json_value_open.empty();
    return grammar::sequence({rules_.space(), marker(syntax_.key_open), key, marker(syntax_.key_end),
                              value_has_own_tag ? rules_.space() : "", grammar::one_of(choices),
                              marker(syntax_.value_close)});
  }

  std::string element(const std::string& key, std::size_t node) {
    return grammar::sequence({rules_.space(), marker(syntax_.key_open), key, marker(syntax_.key_end), content(node),
                              marker(syntax_.key_open + "/"), key, marker(syntax_.key_end)});
  }

  /// A grammar cannot hold a closing tag to a free name, so an object with such names is JSON, which the reader also
  /// takes. So is one nested deeper than any schema that does not refer to itself.
  std::string content(std::size_t node) {
    constexpr std::size_t deepest_tags = 8;
    const auto known = contents_.find({node, depth_});
    if (known != contents_.end()) return known->second;
    depth_ += 1;
    std::vector<std::string> choices;
    for (const Shape& shape : values_.shapes(node)) {
      const bool has_tags = depth_ < deepest_tags;
      if (grammar::ValueRules::is_text(shape)) {
        choices.push_back(values_.raw(shape, marked(syntax_.key_open)));
      } else if (has_tags && shape.kind == Kind::object && !shape.writes_others) {
        choices.push_back(members(shape));
      } else if (has_tags && shape.kind == Kind::array) {
        choices.push_back(grammar::ValueRules::items(
            shape, [&](std::size_t item) { return rules_.add(element("\"item\"", item)); }, ""));
      } else {
        choices.push_back(not_text(shape));
      }
    }
    depth_ -= 1;
    return contents_[{node, depth_}] = rules_.add(grammar::one_of(choices));
  }

  grammar::Rules& rules_;
  const text::Vocabulary& vocabulary_;
  const CallSyntax& syntax_;
  grammar::ValueRules& values_;
  std::size_t depth_ = 0;
  std::map<std::pair<std::size_t, std::size_t>, std::string> contents_;  ///< by node and depth
};

}  // namespace

std::string argument_rules(grammar::Rules& rules, const text::Vocabulary& vocabulary, const CallSyntax& syntax,
                           const CallableTool& tool) {
  grammar::ValueRules values(rules, tool.parameters,
                             {.is_spacing_free = true, .quote = grammar::marked(syntax.quote, vocabulary)});
  TaggedArguments tagged(rules, vocabulary, syntax, values);
  const bool has_tags = syntax.body == CallBody::pairs || syntax.body == CallBody::nested_tags;
  return rules.add(
      tool.arguments([&](const Shape& object) { return has_tags ? tagged.members(object) : values.value(object); }));
}

}  // namespace waste::chat
