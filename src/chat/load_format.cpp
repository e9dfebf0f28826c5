// Telling a container's chat format. Jinja templates are recognised by their distinctive strings, and never run.

#include "chat/formats.hpp"
#include "chat/xtml.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/sizes.hpp"
#include "support/strings.hpp"
#include "support/text_file.hpp"

namespace waste::chat {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> read_sidecar(const fs::path& file) {
  constexpr std::uint64_t max_sidecar_bytes = 4 * mib;
  std::error_code ignored;
  if (!fs::exists(file, ignored)) return std::nullopt;
  return decode_text(read_file(file, max_sidecar_bytes), file.string());
}

/// Null if there is no such file.
JsonValue read_json_sidecar(const fs::path& file) {
  auto text = read_sidecar(file);
  try {
    return text ? JsonValue::parse(std::move(*text), file.string()) : JsonValue();
  } catch (const Error& error) {
    throw Error(ErrorCode::bad_file, error.what());
  }
}

/// `before` and `after` surround the role's name.
TurnMarkup uniform_markup(std::string_view before, std::string_view after, const std::string& suffix) {
  const auto wrap = [&](Role role) {
    return TurnMarkup::Wrapping{fmt::format("{}{}{}", before, role_name(role), after), suffix};
  };
  return {.system = wrap(Role::system), .user = wrap(Role::user), .assistant = wrap(Role::assistant)};
}

/// Nothing if the file is absent or does not count.
std::optional<TurnMarkup> read_chat_json(const fs::path& file) {
  const JsonValue root = read_json_sidecar(file);
  const auto wrapping = [&](std::string_view role) -> TurnMarkup::Wrapping {
    const JsonValue& pair = root[role];
    if (pair.is_null()) return {};
    if (pair.items().size() != 2 || !pair.items()[0].is_string() || !pair.items()[1].is_string()) {
      fail(ErrorCode::bad_file, "{}: {} must be a prefix and a suffix", file.string(), role);
    }
    return {pair.items()[0].text(), pair.items()[1].text()};
  };
  if (!root["open"].is_null() && !root["open"].is_string()) {
    fail(ErrorCode::bad_file, "{}: open must be a string", file.string());
  }
  TurnMarkup markup{wrapping("system"), wrapping("user"), wrapping("assistant"), root["open"].text()};
  if (markup.open.empty()) markup.open = markup.assistant.prefix;
  if (markup.user.prefix.empty() && markup.open.empty()) return std::nullopt;
  return markup;
}

/// The chat.json that describes the plain turns of K3, and of Kimi-Linear. The full formats serve in their place.
TurnMarkup stock_k3_markup() {
  TurnMarkup markup = uniform_markup("<|open|>message role=\"", "\"<|sep|>", "<|close|>message<|sep|><|end_of_msg|>");
  markup.open = markup.assistant.prefix += "<|open|>response<|sep|>";
  markup.assistant.suffix.insert(0, "<|close|>response<|sep|>");
  return markup;
}

TurnMarkup stock_kimi_linear_markup() {
  return {{"<|im_system|>system<|im_middle|>", "<|im_end|>"},
          {"<|im_user|>user<|im_middle|>", "<|im_end|>"},
          {"<|im_assistant|>assistant<|im_middle|>", "<|im_end|>"},
          "<|im_assistant|>assistant<|im_middle|>"};
}

/// Throws if the markup has something like <|marker|> that would be encoded as text.
void require_markers(const TurnMarkup& markup, const text::Vocabulary& vocabulary, const fs::path& source) {
  const auto check = [&](std::string_view text) {
    const std::size_t start = text.find("<|");
    const std::size_t end = text.find("|>", start);
    if (end == std::string_view::npos) return;
    fail(ErrorCode::unsupported, "the chat format of {} needs {}, which is not a control token of this vocabulary",
         source.string(), text.substr(start, end + 2 - start));
  };
  for (const auto* wrapping : {&markup.system, &markup.user, &markup.assistant}) {
    vocabulary.split_markup(wrapping->prefix, check, [](Token) {});
    vocabulary.split_markup(wrapping->suffix, check, [](Token) {});
  }
  vocabulary.split_markup(markup.open, check, [](Token) {});
}

class JinjaTemplate {
 public:
  explicit JinjaTemplate(const fs::path& container) : config_(read_json_sidecar(container / "tokenizer_config.json")) {
    const JsonValue& listed = config_["chat_template"];
    std::string source = listed.text();
    for (const JsonValue& named : listed.items()) {
      if (named["name"].text() == "default") source = named["template"].text();
    }
    text_ = replace_all(read_sidecar(container / "chat_template.jinja").value_or(source), "\\n", "\n");
  }

  bool empty() const { return text_.empty(); }
  bool has(std::string_view needle) const { return text_.find(needle) != std::string::npos; }

  /// The spelling of bos_token or eos_token.
  std::string token(std::string_view key) const {
    return config_[key].is_string() ? config_[key].text() : config_[key]["content"].text();
  }

  /// The first text between the two that is a literal rather than an expression.
  std::string literal_between(std::string_view before, std::string_view after) const {
    for (std::size_t at = text_.find(before); at != std::string::npos; at = text_.find(before, at)) {
      at += before.size();
      std::string literal = text_.substr(at, text_.find(after, at) - at);
      if (literal.find_first_of("{}+") == std::string::npos) return literal;
    }
    return {};
  }

 private:
  JsonValue config_;
  std::string text_;
};

/// The role markers are ordinary text to this model.
TurnMarkup olmoe_markup(const JinjaTemplate& jinja) {
  TurnMarkup markup = uniform_markup("<|", "|>\n", "\n");
  markup.assistant.suffix = jinja.token("eos_token") + "\n";
  if (jinja.has("bos_token")) markup.start = jinja.token("bos_token");
  if (jinja.has("not loop.last")) markup.final_suffix = jinja.token("eos_token");
  return markup;
}

std::unique_ptr<Format> format_of_template(const fs::path& container, const text::Vocabulary& vocabulary) {
  const JinjaTemplate jinja(container);
  const auto turns_only = [&](std::string_view name, TurnMarkup markup) {
    require_markers(markup, vocabulary, container);
    return make_turn_format(vocabulary, {.name = name}, std::move(markup));
  };
  if (jinja.has("<|start_of_role|>")) {
    if (jinja.has("<|start_of_role|>tools<|end_of_role|>")) return make_granite_format(vocabulary);
    return turns_only("Granite, turns only",
                      uniform_markup("<|start_of_role|>", "<|end_of_role|>", "<|end_of_text|>\n"));
  }
  if (jinja.has("<|im_start|>") && jinja.has("<args-json-object>")) {
    return make_qwen3_format(vocabulary, jinja.has("enable_thinking")            ? QwenThinking::optional
                                         : jinja.has("assistant\n<think>\n' }}") ? QwenThinking::opened
                                                                                 : QwenThinking::never);
  }
  if (jinja.has("<|im_start|>")) {
    TurnMarkup markup = uniform_markup("<|im_start|>", "\n", "<|im_end|>\n");
    markup.default_system = jinja.literal_between(markup.system.prefix, "<|im_end|>");
    return turns_only("ChatML", std::move(markup));
  }
  if (jinja.has("<|user|>\n") && jinja.has("<|assistant|>\n") && vocabulary.control_token(jinja.token("eos_token"))) {
    return make_turn_format(vocabulary, {.name = "OLMoE"}, olmoe_markup(jinja));
  }
  fail(ErrorCode::unsupported, "{} has {}; a chat.json there can describe one", container.string(),
       jinja.empty() ? "no chat format" : "a chat template of an unknown format");
}

}  // namespace

std::unique_ptr<const Format> load_format(const fs::path& container, const text::Vocabulary& vocabulary) {
  const auto markup = read_chat_json(container / "chat.json");
  if (markup) require_markers(*markup, vocabulary, container / "chat.json");
  if (markup ? *markup == stock_k3_markup() : vocabulary.control_token(xtml::end_of_message).has_value()) {
    return make_xtml_format(vocabulary);
  }
  if (markup ? *markup == stock_kimi_linear_markup() : vocabulary.control_token("<|im_middle|>").has_value()) {
    return make_kimi_linear_format(vocabulary);
  }
  if (!markup) return format_of_template(container, vocabulary);
  const FormatTraits traits{.name = "chat.json", .joining = Joining::separate, .images = has_media_tokens(vocabulary)};
  return make_turn_format(vocabulary, traits, *markup);
}

}  // namespace waste::chat
