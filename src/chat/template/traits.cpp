#include "chat/template/traits.hpp"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <set>
#include <utility>

#include "chat/messages.hpp"
#include "chat/reply/marked_text.hpp"
#include "chat/template/fitting.hpp"
#include "support/fail.hpp"
#include "support/json_items.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

// The texts of the probes. No template has them, and none changes them.
namespace probe {
constexpr const char* system = "qzsystem";
constexpr const char* reminder = "qzreminder";
constexpr const char* question = "qzquestion";
constexpr const char* follow_up = "qzfollowup";
constexpr const char* answer = "qzanswer";
constexpr const char* reasoning = "qzreasoning";
constexpr const char* result = "qzresult";
constexpr const char* other_result = "qzotherresult";
constexpr const char* tool = "qztool";
constexpr const char* value = "qzvalue";
constexpr const char* other_value = "qzothervalue";
constexpr const char* arguments = R"({"count": 2, "digits": "3", "list": [4, 5], "text": "qzvalue"})";
constexpr const char* parameters = R"({"type": "object", "required": ["text"], "properties": {
    "count": {"type": "integer", "description": "a"}, "digits": {"type": "string", "description": "b"},
    "list": {"type": "array", "items": {"type": "integer"}, "description": "c"},
    "text": {"type": "string", "description": "d"}}})";
}  // namespace probe

bool holds_all(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::all_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

/// What lies after `first`, up to `second` or the end.
std::string_view text_between(std::string_view text, std::string_view first, std::string_view second = {}) {
  const std::size_t start = text.find(first);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + first.size());
  return second.empty() ? text : text.substr(0, text.find(second));
}

/// Adds the likes of <|user|> and [/INST].
void add_tags(std::string_view text, std::set<std::string>& tags) {
  for (std::size_t at = text.find_first_of("<["); at != std::string_view::npos; at = text.find_first_of("<[", at + 1)) {
    const std::size_t end = text.find_first_of("<>[] \n\"'", at + 1);
    if (end == std::string_view::npos || end < at + 3 || text[end] != (text[at] == '<' ? '>' : ']')) continue;
    tags.emplace(text.substr(at, end + 1 - at));
  }
}

class Prober {
 public:
  Prober(const TemplateRunner& runner, const text::Vocabulary& vocabulary, const ReplyTables& tables)
      : runner_(runner), vocabulary_(vocabulary), tables_(tables) {}

  TemplateTraits find() && {
    if (!holds_all(run({.messages = {question_}, .thinking = true}), {probe::question})) {
      fail(ErrorCode::unsupported, "it does not write a user's message");
    }
    find_systems();
    find_turns();
    find_thinking();
    find_tools();
    traits_.text_markers.assign(markers_.begin(), markers_.end());
    return std::move(traits_);
  }

 private:
  std::string run(const Conversation& conversation) const {
    // Published templates need a few thousand steps for these, and a runaway should not delay opening a model.
    return runner_.run(template_input(conversation, traits_.style), {.steps = 200'000}).bytes();
  }

  /// Empty if the template refuses.
  std::string written(const Conversation& conversation) const {
    try {
      return run(conversation);
    } catch (const Error&) {
      return {};
    }
  }

  std::string written(std::vector<Message> messages, bool wants_reply = true) const {
    return written({.messages = std::move(messages), .tools = tools_, .thinking = true, .wants_reply = wants_reply});
  }

  std::vector<Token> controls_in(std::string_view markup) const {
    std::vector<Token> controls;
    vocabulary_.split_markup(markup, [](std::string_view) {}, [&](Token token) { controls.push_back(token); });
    return controls;
  }

  static void add_once(std::vector<Token>& tokens, Token token) {
    if (std::ranges::count(tokens, token) == 0) tokens.push_back(token);
  }

  /// Notes what a client could imitate of the markup between two texts: its tags, or else, where no control token
  /// sets it apart, all of it.
  void guard(std::string_view markup) {
    std::set<std::string> tags;
    vocabulary_.split_markup(markup, [&](std::string_view text) { add_tags(text, tags); }, [](Token) {});
    if (tags.empty() && controls_in(markup).empty() && trim(markup).size() > 1) tags.emplace(trim(markup));
    markers_.merge(tags);
  }

  void find_systems() {
    const Message reminder = text_message(Role::system, probe::reminder);
    traits_.first_system = holds_all(written({system_, question_}), {probe::system, probe::question});
    traits_.later_system = traits_.first_system &&
                           holds_all(written({system_, question_, reminder}), {probe::system, probe::reminder}) &&
                           holds_all(written({question_, answer_, reminder, follow_up_}), {probe::reminder});
  }

  void find_turns() {
    traits_.repeated_roles = holds_all(written({question_, follow_up_}), {probe::question, probe::follow_up});
    const std::string text = traits_.first_system ? written({system_, question_, answer_, follow_up_})
                                                  : written({question_, answer_, follow_up_});
    const std::string_view after_answer = text_between(text, probe::answer, probe::follow_up);
    guard(std::string_view(text).substr(0, text.find("qz")));
    for (const std::string_view markup : {text_between(text, probe::system, probe::question),
                                          text_between(text, probe::question, probe::answer), after_answer}) {
      guard(markup);
      if (const auto controls = controls_in(markup); !controls.empty()) add_once(traits_.message_ends, controls[0]);
    }
    // The last reply is written as the model ends one. Where nothing follows it, the model opens the next turn.
    auto ends = controls_in(text_between(written({question_, answer_}, false), probe::answer));
    if (ends.empty()) ends = controls_in(after_answer);
    if (ends.empty()) {
      traits_.end_text = after_answer.substr(0, after_answer.find_last_not_of(ascii_whitespace) + 1);
    } else {
      traits_.end_tokens = {ends[0]};
    }
  }

  void find_thinking() {
    for (const ThoughtSyntax& thought : tables_.thoughts) {
      if (!runner_.spells(thought.open) && !runner_.spells(thought.close)) continue;
      traits_.grammar.thought = thought;
      break;
    }
    Message reasoned = answer_;
    reasoned.reasoning = probe::reasoning;
    for (const char* key : {"reasoning_content", "thinking", "reasoning"}) {
      traits_.style.reasoning_key = key;
      traits_.has_thinking = holds_all(written({question_, reasoned}, false), {probe::reasoning});
      if (traits_.has_thinking) break;
    }
    if (!traits_.has_thinking) traits_.style.reasoning_key = InputStyle().reasoning_key;

    const std::string on = written({question_});
    const std::string off = written(Conversation{.messages = {question_}});
    const std::string& open = traits_.grammar.thought.open;
    traits_.style.refuses_no_thinking = off.empty();
    traits_.has_thinking = traits_.has_thinking || runner_.spells("reasoning_content") || on != off ||
                           (!open.empty() && trim(on).ends_with(open));

    // A model may think though its template is silent about it.
    for (const ThoughtSyntax& thought : tables_.thoughts) {
      if (open.empty() && vocabulary_.control_token(thought.close)) traits_.grammar.thought = thought;
    }
    if (runner_.reads("reasoning_effort")) find_efforts();
  }

  void find_efforts() {
    const auto add = [&](const char* effort) {
      const bool is_known = !written({.messages = {question_}, .thinking = true, .effort = effort}).empty();
      if (is_known) traits_.efforts.emplace_back(effort);
      return is_known;
    };
    add("low");
    add("medium");
    if (!add("high")) add("xhigh");
  }

  /// A question, the calls of `reply`, and their results.
  std::string written_round(const Message& reply) const {
    Conversation round{.messages = {question_, reply}, .tools = tools_, .thinking = true};
    for (const ToolCall& call : reply.calls) {
      round.messages.push_back(
          text_message(Role::tool, round.messages.size() == 2 ? probe::result : probe::other_result));
      round.messages.back().call_id = call.id;
    }
    renumber_calls(round, traits_.grammar.calls);
    return written(round);
  }

  void find_tools() {
    tools_ = {{probe::tool, "", probe::parameters}};
    traits_.style.needs_descriptions = written({question_}).empty();
    traits_.declarations = holds_all(written({question_}), {probe::tool});

    // Text keeps the model's own spelling of its arguments, and so its tokens, where it makes no other difference.
    const std::string with_object = written_round(calling_);
    traits_.style.arguments_as_text = true;
    const std::string with_text = written_round(calling_);
    traits_.malformed_arguments = holds_all(with_text, {probe::value});
    traits_.style.arguments_as_text = with_text == with_object || !holds_all(with_object, {probe::value});
    traits_.calls = traits_.malformed_arguments || holds_all(with_object, {probe::value});

    bool is_readable = traits_.calls ? choose_by_reading() : choose_by_marker();
    if (!is_readable && traits_.malformed_arguments && !traits_.style.arguments_as_text) {
      traits_.style.arguments_as_text = true;  // it printed the object as Python does
      is_readable = choose_by_reading();
    }
    if (!is_readable) {
      traits_.grammar.calls = channel_syntax();
      return;
    }
    if (!traits_.calls) traits_.malformed_arguments = true;
    traits_.has_tools = find_results() && (traits_.declarations || can_write_calls(traits_.grammar.calls));
  }

  /// Takes the first syntax that reads back the call that the template wrote.
  bool choose_by_reading() {
    std::vector<Token> prompt;
    vocabulary_.encode(written({question_}), text::Mode::markup, prompt);
    traits_.grammar.calls = {};
    const std::string with_any_ids = written_round(calling_);
    for (const CallSyntax& syntax : tables_.calls) {
      traits_.grammar.calls = syntax;
      const std::string round = syntax.ids == CallIds::any ? with_any_ids : written_round(calling_);
      if (!holds_all(round, {syntax.open, syntax.section_open})) continue;
      std::vector<Token> tokens;
      vocabulary_.encode(round.substr(0, round.find(probe::result)), text::Mode::markup, tokens);
      const auto start = std::ranges::mismatch(tokens, prompt).in1;

      // The reply ends at the first control token after the last value that is not the syntax's own.
      const CallSyntax marked = with_marks(syntax, vocabulary_);
      std::string seen;
      const auto end = std::find_if(start, tokens.end(), [&](Token token) {
        seen += vocabulary_.bytes(token);
        return vocabulary_.is_control(token) && holds_all(seen, {probe::value}) &&
               !uses_control(marked, vocabulary_.bytes(token));
      });
      if (!reads_back({tokens.begin(), start}, {start, end})) continue;
      if (end != tokens.end()) add_once(traits_.end_tokens, *end);
      if (end != tokens.end()) add_once(traits_.message_ends, *end);
      return true;
    }
    return false;
  }

  bool reads_back(std::span<const Token> prompt, std::span<const Token> reply) const {
    const auto parser = table_parsers(vocabulary_, traits_.grammar, tools_, prompt)();
    std::vector<ToolCall> calls;
    for (std::size_t at = 0; at <= reply.size(); ++at) {
      const ReplyDelta delta = at < reply.size() ? parser->feed(reply[at]) : parser->finish();
      calls.insert(calls.end(), delta.calls.begin(), delta.calls.end());
    }
    return calls.size() == 1 && calls[0].name == probe::tool &&
           try_parse_json(calls[0].arguments) == try_parse_json(probe::arguments);
  }

  /// For a template that writes no calls: takes the only syntax whose control token it spells.
  bool choose_by_marker() {
    std::size_t matches = 0;
    for (const CallSyntax& syntax : tables_.calls) {
      if (!vocabulary_.control_token(syntax.open) || !runner_.spells(syntax.open)) continue;
      traits_.grammar.calls = syntax;
      ++matches;
    }
    if (matches == 0 && !traits_.declarations) return choose_by_vocabulary();
    return matches == 1 && can_write_calls(traits_.grammar.calls);
  }

  /// For a template that knows nothing of tools, as fine-tunes often have, over a vocabulary that still has the tokens
  /// round a JSON call. The prompt then shows the model the form.
  bool choose_by_vocabulary() {
    const auto found = std::ranges::find_if(tables_.calls, [&](const CallSyntax& syntax) {
      return syntax.body == CallBody::json_call && vocabulary_.control_token(syntax.open) &&
             vocabulary_.control_token(syntax.close);
    });
    if (found != tables_.calls.end()) traits_.grammar.calls = *found;
    return found != tables_.calls.end();
  }

  /// Channels part reasoning from text, so they are read even without tools.
  CallSyntax channel_syntax() const {
    for (const CallSyntax& syntax : tables_.calls) {
      const bool is_used = runner_.spells(syntax.other_open) && vocabulary_.control_token(syntax.name_end);
      if (syntax.body == CallBody::channels && is_used) return syntax;
    }
    return {};
  }

  bool find_results() {
    Message reply = calling_;
    reply.calls.push_back({"qzcall002", probe::tool, write_json({{"text", probe::other_value}})});
    const std::string parallel = written_round(reply);
    const std::string single = traits_.calls ? written_round(calling_)
                                             : written({question_, answer_, text_message(Role::tool, probe::result)});
    if (traits_.calls) {
      traits_.parallel_calls = holds_all(parallel, {probe::value, probe::other_value, probe::other_result});
      reply = calling_;
      reply.parts = answer_.parts;
      reply.reasoning = probe::reasoning;
      traits_.text_with_reasoning_and_calls = !written_round(reply).empty();
    }
    if (traits_.calls && traits_.parallel_calls) guard(text_between(parallel, probe::result, probe::other_result));

    // Where results are part of the assistant's turn, no message ends after them.
    const auto controls = controls_in(text_between(single, probe::result));
    if (!controls.empty() && std::ranges::find_first_of(controls, traits_.message_ends) == controls.end()) {
      traits_.message_ends.push_back(controls[0]);
    }
    return holds_all(single, {probe::result});
  }

  const TemplateRunner& runner_;
  const text::Vocabulary& vocabulary_;
  const ReplyTables& tables_;
  const Message system_ = text_message(Role::system, probe::system);
  const Message question_ = text_message(Role::user, probe::question);
  const Message answer_ = text_message(Role::assistant, probe::answer);
  const Message follow_up_ = text_message(Role::user, probe::follow_up);
  const Message calling_{.role = "assistant", .calls = {{"qzcall001", probe::tool, probe::arguments}}};
  std::vector<Tool> tools_;
  std::set<std::string> markers_;
  TemplateTraits traits_;
};

}  // namespace

TemplateTraits find_traits(const TemplateRunner& runner, const text::Vocabulary& vocabulary,
                           const ReplyTables& tables) {
  return Prober(runner, vocabulary, tables).find();
}

}  // namespace waste::chat
