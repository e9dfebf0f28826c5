#include "chat/template/template_format.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "chat/reply/table_constraint.hpp"
#include "chat/template/fitting.hpp"
#include "chat/template/omissions.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

struct ProbedTemplate {
  TemplateRunner runner;
  TemplateTraits traits;
};

/// Passes a template's output to a transcript, and marks where its messages end.
class OutputCopier {
 public:
  OutputCopier(const text::Vocabulary& vocabulary, const TemplateTraits& traits, const Splices& splices,
               Transcript& out)
      : vocabulary_(vocabulary), traits_(traits), splices_(splices), out_(out) {}

  /// The first `length` bytes.
  void copy(const jinja::Text& text, std::size_t length) {
    for (const jinja::Span& span : text.spans()) {
      std::string_view bytes = span.bytes.substr(0, length);
      length -= bytes.size();
      if (span.origin == jinja::Origin::trusted) {
        copy_markup(bytes);
        continue;
      }
      while (!bytes.empty()) {
        const auto [before, markup] = splices_.take(bytes);
        out_.plain(before).markup(markup);
        is_after_end_ = false;
      }
    }
    // Without a control token at its end, a message is known to be settled only up to the last one before it.
    if (!has_end_) out_.end_message();
  }

 private:
  void copy_markup(std::string_view markup) {
    std::size_t copied = 0;
    std::size_t passed = 0;
    vocabulary_.split_markup(
        markup, [&](std::string_view text) { is_after_end_ = is_after_end_ && trim(text).empty(); },
        [&](Token token) {
          const bool is_end = std::ranges::count(traits_.message_ends, token) > 0;
          const std::size_t at = markup.find(vocabulary_.bytes(token), passed);
          if (at == std::string_view::npos) return;
          passed = at + vocabulary_.bytes(token).size();
          if (std::exchange(is_after_end_, is_end) || !is_end) return;
          out_.markup(markup.substr(copied, passed - copied)).end_message();
          copied = passed;
          has_end_ = true;
        });
    out_.markup(markup.substr(copied));
  }

  const text::Vocabulary& vocabulary_;
  const TemplateTraits& traits_;
  const Splices& splices_;
  Transcript& out_;
  bool is_after_end_ = true;  ///< nothing has been written since a message ended
  bool has_end_ = false;
};

/// Of what is sure to be written.
std::size_t fewest_bytes(const Conversation& conversation) {
  std::size_t bytes = conversation.reply_start.size();
  for (const Message& message : conversation.messages) {
    for (const Part& part : message.parts) bytes += trim(part.text).size();
    for (const ToolCall& call : message.calls) bytes += call.name.size() + call.arguments.size();
  }
  for (const Tool& tool : conversation.tools) {
    bytes += tool.name.size() + tool.description.size() + tool.parameters.size() + tool.json.size();
  }
  return bytes;
}

/// Where the rendered conversation stops for a reply to go on from its last message, which ends in `label` and a
/// space. A template that trims that space would have trimmed those before the label.
std::size_t continuation_point(std::string_view text, const std::string& label) {
  const std::size_t at = text.rfind(label);
  if (at == std::string_view::npos) {
    throw Error(ErrorCode::invalid_argument, "this model's chat template cannot continue a reply", "reply_start");
  }
  if (text.substr(at + label.size()).starts_with(' ')) return at;
  return text.substr(0, at).find_last_not_of(ascii_whitespace) + 1;
}

class TemplateFormat final : public Format {
 public:
  /// The last of `templates` serves conversations with tools, and the first the others.
  TemplateFormat(const text::Vocabulary& vocabulary, const std::string& name, std::vector<ProbedTemplate> templates)
      : Format(vocabulary, describe(name, templates), encoding_of(templates)), templates_(std::move(templates)) {}

  ReplySyntax reply_syntax(const Conversation& conversation) const override { return syntax_after(conversation, {}); }

 private:
  static ChatFormat describe(const std::string& name, const std::vector<ProbedTemplate>& templates) {
    const TemplateTraits& usual = templates.front().traits;
    return {name, templates.back().traits.has_tools, false, usual.has_thinking, usual.efforts};
  }

  static Encoding encoding_of(const std::vector<ProbedTemplate>& templates) {
    Encoding encoding;
    for (const ProbedTemplate& each : templates) {
      std::ranges::copy(each.traits.text_markers, std::back_inserter(encoding.text_markers));
    }
    return encoding;
  }

  const ProbedTemplate& template_for(const Conversation& conversation) const {
    const bool uses_tools = has_tools(conversation) || std::ranges::any_of(conversation.messages, [](const auto& turn) {
                              return !turn.calls.empty() || role_of(turn) == Role::tool;
                            });
    return uses_tools ? templates_.back() : templates_.front();
  }

  ReplySyntax syntax_after(const Conversation& conversation, std::span<const Token> prompt) const override {
    const TemplateTraits& traits = template_for(conversation).traits;
    if (!conversation.reply_start.empty()) prompt = {};
    const std::span<const Tool> tools = conversation.tools;
    return {traits.end_tokens, traits.end_text,
            table_parsers(vocabulary(), traits.grammar,
                          conversation.tool_choice == ToolChoice::none ? tools.first(0) : tools, prompt)};
  }

  grammar::Constraint constraint_after(const Conversation& conversation, const Demands& demands,
                                       std::span<const Token> prompt) const override {
    if (!conversation.reply_start.empty()) prompt = {};
    return table_constraint(vocabulary(), template_for(conversation).traits.grammar, demands, prompt);
  }

  void write(const Conversation& given, Transcript& out) const override {
    out.require_room_for(fewest_bytes(given), given.messages.size());
    const auto& [runner, traits] = template_for(given);
    Conversation conversation = given;
    if (traits.efforts.empty()) conversation.effort.clear();
    Splices splices;
    fit_to_template(conversation, traits, splices);
    const std::string label = given.reply_start.empty() ? "" : random_id("continue");
    if (!label.empty()) {
      conversation.messages.push_back(text_message(Role::assistant, given.reply_start + label + " "));
      conversation.wants_reply = false;
    }
    const jinja::Text text = run_whole(runner, traits.style, conversation);
    const std::size_t length = label.empty() ? text.bytes().size() : continuation_point(text.bytes(), label);
    OutputCopier(vocabulary(), traits, splices, out).copy(text, length);
  }

  void write_reply_start(const Conversation&, Transcript&) const override {}

  /// Throws if the template refuses the conversation, or would leave part of it out.
  static jinja::Text run_whole(const TemplateRunner& runner, const InputStyle& style, Conversation& conversation) {
    std::string omitted;
    try {
      Omissions omissions = find_omissions(runner, template_input(conversation, style));
      if (!omissions.first.empty()) {
        part_text_from_calls(conversation, omissions.texts);
        omissions = find_omissions(runner, template_input(conversation, style));
      }
      if (omissions.first.empty()) return runner.run(template_input(conversation, style));
      omitted = std::move(omissions.first);
    } catch (const Error& error) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("this model's chat template cannot write the conversation: {}", error.what()),
                  "messages");
    }
    throw Error(ErrorCode::invalid_argument,
                fmt::format("this model's chat template would leave out {}; move or remove it", omitted), "messages");
  }

  std::vector<ProbedTemplate> templates_;
};

}  // namespace

std::unique_ptr<Format> make_template_format(const text::Vocabulary& vocabulary, const ChatTemplate& files,
                                             const ReplyTables& tables) {
  std::vector<ProbedTemplate> templates;
  try {
    for (const std::string* source : {&files.source, &files.source_for_tools}) {
      if (source->empty()) continue;
      TemplateRunner runner(*source, files);
      TemplateTraits traits = find_traits(runner, vocabulary, tables);
      templates.push_back({std::move(runner), std::move(traits)});
    }
  } catch (const Error& error) {
    fail(ErrorCode::unsupported, "a chat template that cannot be used ({})", error.what());
  }
  return std::make_unique<TemplateFormat>(vocabulary, "chat template", std::move(templates));
}

}  // namespace waste::chat
