#include "text/end_token_files.hpp"

#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::text {
namespace {

/// An empty object if there is no such file.
Json read_token_settings(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return Json::object();
  Json settings = read_json_file(file, 16 * mib);
  if (!settings.is_object()) fail(ErrorCode::bad_file, "{} is not a JSON object", file.string());
  return settings;
}

std::optional<std::uint64_t> id_spelled(const Vocabulary& vocabulary, std::string_view spelling) {
  if (const auto control = vocabulary.control_token(spelling)) return static_cast<std::uint64_t>(*control);
  for (std::size_t id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.bytes(static_cast<Token>(id)) == spelling) return id;
  }
  return std::nullopt;
}

}  // namespace

std::vector<NamedEndToken> listed_end_tokens(const Json& settings, const std::string& file) {
  std::vector<NamedEndToken> tokens;
  const auto listed = settings.find("eos_token_id");
  if (listed == settings.end() || listed->is_null()) return tokens;
  for (const Json& id : listed->is_array() ? *listed : Json::array({*listed})) {
    if (!id.is_number_unsigned()) {
      fail(ErrorCode::bad_file, "{}: eos_token_id must be a token's number, or a list of them", file);
    }
    tokens.push_back({id.get<std::uint64_t>(), id.dump(), file});
  }
  return tokens;
}

std::vector<NamedEndToken> read_end_tokens(const std::filesystem::path& container, const Vocabulary* vocabulary) {
  const std::filesystem::path generation = container / "generation_config.json";
  std::vector<NamedEndToken> tokens = listed_end_tokens(read_token_settings(generation), generation.string());
  if (vocabulary == nullptr) return tokens;

  for (const char* name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    const std::string file = (container / name).string();
    const Json entry = read_token_settings(file).value("eos_token", Json());
    const Json spelling = entry.is_object() ? entry.value("content", entry) : entry;
    if (spelling.is_null() || spelling == Json("")) continue;
    if (!spelling.is_string()) fail(ErrorCode::bad_file, "{}: eos_token must be a token's text", file);
    tokens.push_back({id_spelled(*vocabulary, spelling.get<std::string>()), spelling.dump(), file});
  }
  // A tiktoken vocabulary may come with specials.json alone, which marks its end token only by this spelling.
  if (const auto end = vocabulary->control_token("[EOS]"); end && vocabulary->ranks()) {
    tokens.push_back({static_cast<std::uint64_t>(*end), "\"[EOS]\"", (container / "specials.json").string()});
  }
  return tokens;
}

}  // namespace waste::text
