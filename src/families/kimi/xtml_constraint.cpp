// The grammar of K3's replies, from inside the element that the prompt opened.

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "chat/demands.hpp"
#include "families/chat_formats.hpp"
#include "families/kimi/xtml.hpp"

namespace waste::chat {
namespace {

/// Its functions give expressions, but for those that give a tag's markup.
class XtmlConstraintWriter {
 public:
  XtmlConstraintWriter(const text::Vocabulary& vocabulary, const Demands& demands)
      : vocabulary_(vocabulary), demands_(demands) {}

  grammar::Constraint write(bool thinking) {
    using grammar::sequence;
    grammar::Constraint constraint;
    if (thinking) {
      constraint = {.thought_close = marked(xtml::close_marker),
                    .closing = marked(closing("think") + opening("response")),
                    .starts_in_thought = true};
    }
    if (demands_.are_none()) return constraint;

    const std::string text = rules_.text_without({std::string(1, grammar::mark_begins)});
    const std::string response_end = marker(closing("response"));
    const std::string message_end = grammar::maybe(marker(closing("message")));
    std::vector<std::string> answers;
    if (!demands_.callable.empty()) {
      const std::string calls = grammar::repeated(call(), 1, demands_.parallel_calls ? grammar::unbounded : 1);
      answers.push_back(sequence({demands_.allow_text() ? text : "", response_end, marker(opening("tools")), calls,
                                  marker(closing("tools")), message_end}));
    }
    if (!demands_.must_call) {
      answers.push_back(sequence(
          {demands_.format ? demands_.json(rules_) : text, grammar::maybe(sequence({response_end, message_end}))}));
    }
    demands_.finish(rules_,
                    sequence({thinking ? text : "", grammar::literal(constraint.closing), grammar::one_of(answers)}),
                    constraint);
    return constraint;
  }

 private:
  static std::string opening(std::string_view tag) {
    return fmt::format("{}{}{}", xtml::open_marker, tag, xtml::separator);
  }
  static std::string closing(std::string_view tag) {
    return fmt::format("{}{}{}", xtml::close_marker, tag, xtml::separator);
  }
  std::string marked(std::string_view markup) const { return grammar::marked(markup, vocabulary_); }
  std::string marker(std::string_view markup) const { return grammar::literal(marked(markup)); }

  std::string call() {
    std::vector<std::string> each;
    each.reserve(demands_.callable.size());
    for (const CallableTool& tool : demands_.callable) {
      grammar::ValueRules values(rules_, tool.parameters, {.is_spacing_free = true});
      const grammar::ValueRules::Members syntax{
          xtml::escape, [&](const std::string& key, std::size_t node) { return argument(values, key, node); }, ""};
      each.push_back(grammar::sequence(
          {grammar::literal(fmt::format("{}\" index=\"", xtml::escape(tool.name))), "[1-9] [0-9]{0,2}",
           marker(fmt::format("\"{}", xtml::separator)),
           tool.arguments([&](const grammar::Shape& object) { return values.members(object, syntax); })}));
    }
    return rules_.add(grammar::sequence(
        {marker(fmt::format("{}call tool=\"", xtml::open_marker)), grammar::one_of(each), marker(closing("call"))}));
  }

  static std::string type_of(const grammar::Shape& shape) {
    using grammar::Kind;
    const bool is_constant = shape.kind == Kind::constant;
    if (shape.kind == Kind::integer || (is_constant && shape.constant->is_number_integer()))
      return R"(("number" | "integer"))";
    constexpr std::array names{"null", "boolean", "integer", "number", "string", "array", "object"};
    return grammar::literal(is_constant ? shape.constant->type_name() : names[static_cast<std::size_t>(shape.kind)]);
  }

  std::string argument(grammar::ValueRules& values, const std::string& key, std::size_t node) {
    std::vector<std::string> choices;
    for (const grammar::Shape& shape : values.shapes(node)) {
      const bool is_text = grammar::ValueRules::is_text(shape);
      choices.push_back(
          grammar::sequence({type_of(shape), marker(fmt::format("\"{}", xtml::separator)),
                             is_text ? values.raw(shape, marked(xtml::close_marker)) : values.value(shape)}));
    }
    return grammar::sequence({marker(fmt::format("{}argument key=\"", xtml::open_marker)), key,
                              grammar::literal("\" type=\""), grammar::one_of(choices), marker(closing("argument"))});
  }

  const text::Vocabulary& vocabulary_;
  const Demands& demands_;
  grammar::Rules rules_;
};

}  // namespace

grammar::Constraint xtml_constraint(const text::Vocabulary& vocabulary, const Demands& demands, bool thinking) {
  return XtmlConstraintWriter(vocabulary, demands).write(thinking);
}

}  // namespace waste::chat
