#include "chat/chat_files.hpp"

#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/sizes.hpp"
#include "support/text_file.hpp"

namespace waste::chat {
namespace {

std::optional<std::string> read_sidecar(const std::filesystem::path& file) {
  constexpr std::uint64_t max_sidecar_bytes = 4 * mib;
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return std::nullopt;
  return decode_text(read_file(file, max_sidecar_bytes), file.string());
}

/// An empty object if there is no such file.
Json read_json_sidecar(const std::filesystem::path& file) {
  Json root = parse_json(read_sidecar(file).value_or("{}"), file.string());
  if (!root.is_object()) fail(ErrorCode::bad_file, "{} must be a JSON object", file.string());
  return root;
}

/// A string, or an object's string of that key.
std::string spelling(const Json& value, const char* key) {
  const Json& text = value.contains(key) ? value[key] : value;
  return text.is_string() ? text.get<std::string>() : "";
}

}  // namespace

std::optional<TurnMarkup> read_chat_json(const std::filesystem::path& file) {
  Json root = read_json_sidecar(file);
  if (root.contains("prelude")) return std::nullopt;
  const auto wrapping = [&](const char* role) -> TurnMarkup::Wrapping {
    const Json& pair = root[role];
    if (pair.is_null()) return {};
    if (!pair.is_array() || pair.size() != 2 || !pair[0].is_string() || !pair[1].is_string()) {
      fail(ErrorCode::bad_file, "{}: {} must be a prefix and a suffix", file.string(), role);
    }
    return {pair[0].get<std::string>(), pair[1].get<std::string>()};
  };
  const Json& open = root["open"];
  if (!open.is_null() && !open.is_string()) fail(ErrorCode::bad_file, "{}: open must be a string", file.string());
  TurnMarkup markup{wrapping("system"), wrapping("user"), wrapping("assistant")};
  if (open.is_string()) markup.open = open.get<std::string>();
  if (markup.open.empty()) markup.open = markup.assistant.prefix;
  if (markup.user.prefix.empty() && markup.open.empty()) return std::nullopt;
  return markup;
}

std::string format_chat_json(const TurnMarkup& markup) {
  const auto pair = [](const TurnMarkup::Wrapping& turn) { return Json::array({turn.prefix, turn.suffix}); };
  const Json root{{"system", pair(markup.system)},
                  {"user", pair(markup.user)},
                  {"assistant", pair(markup.assistant)},
                  {"open", markup.open}};
  return root.dump(1) + "\n";
}

ChatTemplate read_chat_template(const std::filesystem::path& container) {
  Json config = read_json_sidecar(container / "tokenizer_config.json");
  ChatTemplate found;
  for (const Json& tokens : {read_json_sidecar(container / "special_tokens_map.json"), config}) {
    for (auto at = tokens.begin(); at != tokens.end(); ++at) {
      const std::string token = at.key().ends_with("_token") ? spelling(at.value(), "content") : "";
      if (!token.empty()) found.special_tokens[at.key()] = token;
    }
  }
  if (auto source = read_sidecar(container / "chat_template.jinja")) {
    found.file = "chat_template.jinja";
    found.source = std::move(*source);
    return found;
  }
  const Json& listed = config["chat_template"];
  found.file = "tokenizer_config.json: chat_template";
  found.source = spelling(listed, "template");
  for (const Json& named : listed) {
    const std::string name = named.is_object() ? spelling(named, "name") : "";
    if (name == "default") found.source = spelling(named, "template");
    if (name == "tool_use") found.source_for_tools = spelling(named, "template");
  }
  return found;
}

}  // namespace waste::chat
