#include "chat/reply/table_constraint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "chat/reply/argument_rules.hpp"
#include "support/ordered_json.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

using grammar::literal;
using grammar::maybe;
using grammar::one_of;
using grammar::sequence;

/// Writes one reply's grammar. Its functions give expressions.
class TableConstraintWriter {
 public:
  TableConstraintWriter(const text::Vocabulary& vocabulary, const ReplyGrammar& syntax, const Demands& demands)
      : vocabulary_(vocabulary), thought_(syntax.thought), calls_(syntax.calls), demands_(demands) {}

  grammar::Constraint write(std::span<const Token> prompt) {
    if (calls_.body == CallBody::channels && !prompt.empty()) return write_channels();
    constexpr std::size_t longest_opening = 32;
    std::string tail;
    for (const Token token : prompt.last(std::min(prompt.size(), longest_opening)))
      tail += grammar::marked(token, vocabulary_);

    grammar::Constraint constraint;
    const std::string open = marked(thought_.open);
    const std::string close = marked(thought_.close);
    if (!close.empty())
      constraint = {.thought_open = open,
                    .thought_close = close,
                    .closing = fmt::format("\n{}", close),
                    .starts_in_thought = trim(tail).ends_with(open)};
    if (demands_.are_none()) return constraint;

    std::string root = rules_.add(answer());
    if (!close.empty() && !prompt.empty() && !trim(tail).ends_with(close)) {
      const std::string thought = sequence(
          {constraint.starts_in_thought ? "" : sequence({new_lines(), literal(open)}), rules_.text_without({close})});
      const std::string then = sequence({literal(close), demands_.allow_text() ? "" : new_lines(), root});
      const std::string thinking = sequence({thought, demands_.allow_text() ? maybe(then) : then});
      root = constraint.starts_in_thought ? thinking : one_of({thinking, root});
    }
    demands_.finish(rules_, root, constraint);
    return constraint;
  }

 private:
  std::string marked(std::string_view markup) const { return grammar::marked(markup, vocabulary_); }
  std::string marker(std::string_view markup) const { return literal(marked(markup)); }
  static std::string new_lines() { return grammar::repeated(literal("\n"), 0, 2); }

  std::string answer() {
    // In a message that the client began, a channel is open already.
    if (calls_.body == CallBody::channels) {
      if (demands_.must_call) return sequence({next_message(), channel_call()});
      return demands_.format ? demands_.json(rules_) : rules_.text_without({std::string(1, grammar::mark_begins)});
    }
    const std::vector<std::pair<std::string, std::string>> openings = call_openings();
    if (demands_.allow_text()) {
      const bool goes_on = demands_.parallel_calls && calls_.section_open.empty() && !calls_.close.empty();
      return rules_.text_with(openings, goes_on, barred_markers());
    }
    std::vector<std::string> choices;
    choices.reserve(openings.size() + 1);
    for (const auto& [opening, rest] : openings)
      choices.push_back(sequence({literal(opening), rest, further_calls(rest)}));
    if (!demands_.must_call) choices.push_back(demands_.json(rules_));
    return one_of(choices);
  }

  /// Where each call is closed and nothing encloses them, free text would give the next its opening.
  std::string further_calls(const std::string& rest) {
    if (!demands_.parallel_calls || !calls_.section_open.empty() || calls_.close.empty()) return {};
    return grammar::repeated(sequence({rules_.space(), marker(calls_.open), rest}), 0, grammar::unbounded);
  }

  /// Each marker that begins calls, and what follows it.
  std::vector<std::pair<std::string, std::string>> call_openings() {
    std::vector<std::pair<std::string, std::string>> openings;
    if (demands_.callable.empty()) return openings;
    if (calls_.is_bare) {
      for (const CallableTool& tool : demands_.callable) {
        const std::string rest = rules_.add(after_json_name(tool));
        for (const std::string& opening : bare_openings(calls_.open, tool.name)) openings.emplace_back(opening, rest);
      }
      return openings;
    }
    const std::string call = rules_.add(sequence({call_body(), marker(calls_.close)}));
    const std::string another = sequence({rules_.space(), marker(calls_.open), call});
    const bool lists_calls = calls_.body == CallBody::json_call;
    const bool repeats =
        demands_.parallel_calls && (!calls_.section_open.empty() || (calls_.close.empty() && !lists_calls));
    const std::string more = repeats ? grammar::repeated(another, 0, grammar::unbounded) : "";
    if (!calls_.section_open.empty()) {
      return {{marked(calls_.section_open),
               rules_.add(sequence({another, more, rules_.space(), marker(calls_.section_close)}))}};
    }
    for (const std::string* open : {&calls_.open, &calls_.other_open}) {
      if (!open->empty()) openings.emplace_back(marked(*open), rules_.add(sequence({call, more})));
    }
    if (calls_.bare_list_open.empty() || !demands_.allow_text()) return openings;
    const std::string list_end = rules_.add(rest_of_list(json_object_call(call_tails())));
    for (const CallableTool& tool : demands_.callable) {
      const std::string rest = rules_.add(sequence({after_json_name(tool), list_end}));
      for (const std::string& opening : bare_openings(calls_.bare_list_open, tool.name)) {
        openings.emplace_back(opening, rest);
      }
    }
    return openings;
  }

  /// Other JSON is text, so a bare call begins only once it has named a tool.
  static std::vector<std::string> bare_openings(const std::string& open, const std::string& name) {
    const std::string quoted = write_json(OrderedJson(name));
    return {fmt::format("{} {}", open, quoted), open + quoted};
  }

  /// What the parser would take for the start of a call that is not allowed.
  std::vector<std::string> barred_markers() const {
    std::vector<std::string> barred;
    if (const std::string& bare = calls_.is_bare ? calls_.open : calls_.bare_list_open; !bare.empty()) {
      for (const std::string& name : demands_.barred) {
        std::ranges::copy(bare_openings(bare, name), std::back_inserter(barred));
      }
    }
    if (calls_.is_bare) return barred;
    const std::string open = marked(calls_.open);
    const bool has_section = !calls_.section_open.empty();
    if (has_section && open.find(grammar::mark_begins) != std::string::npos) barred.push_back(open);
    if (demands_.callable.empty()) barred.push_back(has_section ? marked(calls_.section_open) : open);
    if (demands_.callable.empty()) barred.push_back(marked(calls_.other_open));
    return barred;
  }

  std::string arguments(const CallableTool& tool) { return argument_rules(rules_, vocabulary_, calls_, tool); }

  std::string after_json_name(const CallableTool& tool) {
    const std::string key =
        calls_.is_bare ? one_of({literal("parameters"), literal("arguments")}) : literal("arguments");
    return sequence({literal(","), rules_.space(), literal("\""), key, literal("\":"), maybe(literal(" ")),
                     arguments(tool), rules_.space(), literal("}")});
  }

  /// For each tool, a call from its name on.
  std::vector<std::string> call_tails() {
    std::vector<std::string> each;
    each.reserve(demands_.callable.size());
    for (const CallableTool& tool : demands_.callable) {
      each.push_back(calls_.body == CallBody::json_call
                         ? sequence({literal(write_json(OrderedJson(tool.name))), after_json_name(tool)})
                         : after_name_open(tool));
    }
    return each;
  }

  std::string json_object_call(const std::vector<std::string>& tails) {
    return rules_.add(
        sequence({literal("{"), rules_.space(), literal("\"name\":"), maybe(literal(" ")), one_of(tails)}));
  }

  /// What follows the first call of a list.
  std::string rest_of_list(const std::string& call) {
    const std::string space = rules_.space();
    const std::string more =
        grammar::repeated(sequence({literal(","), space, call}), 0, demands_.parallel_calls ? grammar::unbounded : 0);
    return sequence({more, space, literal("]")});
  }

  /// What stands between `open` and `close`.
  std::string call_body() {
    const std::string space = rules_.space();
    if (calls_.body != CallBody::json_call) {
      const bool follows_on_a_line = calls_.body == CallBody::pairs && !calls_.name_open.empty();
      return sequence({follows_on_a_line ? space : "", marker(calls_.name_open), maybe(literal(calls_.name_prefix)),
                       one_of(call_tails()), calls_.close.empty() ? "" : space});
    }
    const std::string call = json_object_call(call_tails());
    if (!calls_.close.empty()) return sequence({space, call, space});
    return sequence({space, one_of({sequence({literal("["), space, call, rest_of_list(call)}), call})});
  }

  std::string after_name_open(const CallableTool& tool) {
    const std::string name = sequence({literal(tool.name), calls_.ids == CallIds::numbered ? "\":\" [0-9]{1,5}" : ""});
    if (calls_.body == CallBody::braces) return sequence({name, arguments(tool)});  // which begin with `name_end`
    const bool has_own_space = trim(calls_.arguments_end).size() < calls_.arguments_end.size();
    const std::string end =
        sequence({calls_.arguments_end.empty() || has_own_space ? "" : rules_.space(), marker(calls_.arguments_end)});
    return sequence(
        {name, marker(calls_.name_end), calls_.body == CallBody::json ? rules_.space() : "", arguments(tool), end});
  }

  std::string channel(const std::string& name) const { return marker(calls_.other_open + name); }
  std::string next_message() const { return marker(calls_.close + calls_.section_open + calls_.speaker); }
  std::string json_type() const {
    // Something must part it from a tool's name.
    const std::string open = marker(calls_.type_open);
    return maybe(sequence({one_of({sequence({literal(" "), maybe(open)}), open}), literal("json")}));
  }

  /// The recipient comes before the channel in templates, and mostly after it from models.
  std::string channel_call() {
    std::vector<std::string> each;
    each.reserve(demands_.callable.size());
    for (const CallableTool& tool : demands_.callable) {
      const std::string to = literal(fmt::format(" {}{}{}", calls_.name_open, calls_.name_prefix, tool.name));
      const std::string header =
          one_of({sequence({channel(calls_.call_channel), to}), sequence({to, channel(calls_.call_channel)})});
      each.push_back(sequence({header, json_type(), marker(calls_.name_end), arguments(tool)}));
    }
    return rules_.add(one_of(each));
  }

  grammar::Constraint write_channels() {
    grammar::Constraint constraint{.thought_open = marked(calls_.other_open + calls_.thought_channel + calls_.name_end),
                                   .thought_close = marked(calls_.close),
                                   .closing = marked(calls_.close)};
    if (demands_.are_none()) {
      constraint.closing +=
          marked(calls_.section_open + calls_.speaker + calls_.other_open + calls_.answer_channel + calls_.name_end);
      return constraint;
    }
    const std::string text = rules_.text_without({std::string(1, grammar::mark_begins)});
    const auto message = [&](const std::string& name) {
      return sequence({channel(name), marker(calls_.name_end), text});
    };
    std::vector<std::string> answers;
    if (!demands_.callable.empty()) answers.push_back(channel_call());
    if (!demands_.must_call) {
      answers.push_back(sequence({channel(calls_.answer_channel), json_type(), marker(calls_.name_end),
                                  demands_.format ? demands_.json(rules_) : text}));
    }
    std::string answer = rules_.add(one_of(answers));
    if (demands_.allow_text()) {
      answer = one_of({answer, sequence({message(calls_.call_channel), maybe(sequence({next_message(), answer}))})});
    }
    demands_.finish(rules_, sequence({maybe(sequence({message(calls_.thought_channel), next_message()})), answer}),
                    constraint);
    return constraint;
  }

  const text::Vocabulary& vocabulary_;
  const ThoughtSyntax& thought_;
  const CallSyntax& calls_;
  const Demands& demands_;
  grammar::Rules rules_;
};

}  // namespace

grammar::Constraint table_constraint(const text::Vocabulary& vocabulary, const ReplyGrammar& syntax,
                                     const Demands& demands, std::span<const Token> prompt) {
  return TableConstraintWriter(vocabulary, syntax, demands).write(prompt);
}

}  // namespace waste::chat
