// Telling a container's chat format.

#include <nlohmann/json.hpp>

#include "chat/chat_files.hpp"
#include "chat/template_outline.hpp"
#include "families/chat_formats.hpp"
#include "families/kimi/xtml.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

/// A container's template, which is known by its distinctive strings.
class TemplateMatch {
 public:
  TemplateMatch(const std::filesystem::path& container, const text::Vocabulary& vocabulary)
      : container_(container),
        vocabulary_(vocabulary),
        template_(read_chat_template(container)),
        unescaped_(replace_all(template_.source, "\\n", "\n")) {}

  std::unique_ptr<Format> format() const {
    if (has("<|start_of_role|>tools<|end_of_role|>")) {
      require_known("Granite", template_outline(template_.source, {"documents", "controls", "thinking"}),
                    granite_outline_pieces());
      return make_granite_format(vocabulary_);
    }
    if (has("<|start_of_role|>")) {
      return turns_only("Granite, turns only",
                        uniform_markup("<|start_of_role|>", "<|end_of_role|>", "<|end_of_text|>\n"));
    }
    if (has("<|im_start|>") && has("<args-json-object>")) {
      require_known("Qwen3", template_outline(template_.source, {}), qwen3_outline_pieces());
      return make_qwen3_format(vocabulary_, has("enable_thinking")            ? QwenThinking::optional
                                            : has("assistant\n<think>\n' }}") ? QwenThinking::opened
                                                                              : QwenThinking::never);
    }
    if (has("<|im_start|>")) return turns_only("ChatML", uniform_markup("<|im_start|>", "\n", "<|im_end|>\n"));
    if (has("<|user|>\n") && has("<|assistant|>\n") && vocabulary_.control_token(template_.eos_token)) return olmoe();
    fail(ErrorCode::unsupported, "{} has {}; a chat.json there can describe one", container_.string(),
         template_.source.empty() ? "no chat format" : "a chat template of an unknown format");
  }

 private:
  bool has(std::string_view needle) const { return unescaped_.find(needle) != std::string::npos; }

  void require_known(std::string_view name, std::string_view outline, const std::vector<std::string>& pieces) const {
    constexpr std::size_t longest_quote = 60;
    const std::string_view rest = unaccounted(outline, pieces);
    if (rest.empty()) return;
    fail(ErrorCode::unsupported,
         "{} has a chat template that is like a known format ({}) but departs from it at {}; a chat.json there can "
         "describe its turns",
         container_.string(), name, write_json(std::string(rest.substr(0, longest_quote))));
  }

  /// Takes the first token and the default system message from the template.
  TurnMarkup matched(std::string_view name, TurnMarkup markup, std::vector<std::string> pieces = {}) const {
    const std::string whole = replace_all(
        replace_all(template_outline(template_.source,
                                     {"tools", "available_tools", "tool", "tool_response", "assistant_tool_call"}),
                    "{bos_token}", template_.bos_token),
        "{eos_token}", template_.eos_token);
    std::string_view outline = whole;
    if (has("bos_token") && outline.starts_with(template_.bos_token)) markup.start = template_.bos_token;
    outline.remove_prefix(markup.start.size());

    const auto& [prefix, suffix] = markup.system;
    const std::size_t end = outline.find(suffix, prefix.size());
    if (outline.starts_with(prefix) && end < outline.find('{')) {
      markup.default_system = outline.substr(prefix.size(), end - prefix.size());
      outline.remove_prefix(end + suffix.size());
    }
    for (const auto* turn : {&markup.system, &markup.user, &markup.assistant}) {
      pieces.push_back(turn->prefix + "{content}" + turn->suffix);
    }
    pieces.push_back(replace_all(markup.user.prefix, "user", "{role}") + "{content}" + markup.user.suffix);
    pieces.push_back(markup.assistant.prefix);
    require_known(name, outline, pieces);
    return markup;
  }

  std::unique_ptr<Format> turns_only(const std::string& name, const TurnMarkup& markup) const {
    require_markers(markup, vocabulary_, container_);
    return make_turn_format(vocabulary_, name, matched(name, markup));
  }

  /// The role markers are ordinary text to this model.
  std::unique_ptr<Format> olmoe() const {
    TurnMarkup markup = uniform_markup("<|", "|>\n", "\n");
    markup.assistant.suffix = template_.eos_token + "\n";
    std::vector<std::string> pieces;
    if (has("not loop.last")) {
      markup.final_suffix = template_.eos_token;
      pieces = {markup.assistant.prefix + "{content}" + template_.eos_token};
    }
    return make_turn_format(vocabulary_, "OLMoE", matched("OLMoE", markup, pieces));
  }

  const std::filesystem::path& container_;
  const text::Vocabulary& vocabulary_;
  ChatTemplate template_;
  std::string unescaped_;
};

}  // namespace

std::unique_ptr<const Format> load_format(const std::filesystem::path& container, const text::Vocabulary& vocabulary) {
  const auto markup = read_chat_json(container / "chat.json");
  if (markup) require_markers(*markup, vocabulary, container / "chat.json");
  if (markup ? *markup == stock_k3_markup() : vocabulary.control_token(xtml::end_of_message).has_value()) {
    return make_xtml_format(vocabulary, media_block_markup(vocabulary));
  }
  if (markup ? *markup == stock_kimi_linear_markup() : vocabulary.control_token("<|im_middle|>").has_value()) {
    return make_kimi_linear_format(vocabulary);
  }
  if (!markup) return TemplateMatch(container, vocabulary).format();
  // A vocabulary that marks the start of a text with a space would put one before every segment.
  const Joining joining = vocabulary.strips_first_space() ? Joining::joined : Joining::separate;
  return make_turn_format(vocabulary, "chat.json", *markup, {joining, media_block_markup(vocabulary)});
}

}  // namespace waste::chat
