#include "convert/sidecars.hpp"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "families/families.hpp"
#include "model/tower.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste::convert {
namespace {

using checkpoint::Source;

constexpr std::uint64_t max_tokenizer_bytes = 64 * mib;

constexpr const char* rank_file = "tokenizer.model";
constexpr const char* specials_file = "specials.json";
constexpr const char* bpe_file = "tokenizer.json";
constexpr const char* settings_file = "tokenizer_config.json";
constexpr const char* token_map_file = "special_tokens_map.json";
constexpr const char* generation_file = "generation_config.json";
constexpr const char* template_file = "chat_template.jinja";
constexpr const char* turns_file = "chat.json";
constexpr const char* vision_file = "vision.json";

std::string as_file(const Json& json) { return json.dump(1) + "\n"; }

Json special_tokens(const Json& settings, const std::string& file) {
  std::map<std::uint32_t, std::string> by_id;
  const Json added = settings.value("added_tokens_decoder", Json::object());
  for (const auto& [key, token] : added.items()) {
    std::uint32_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc() || *end != '\0' || !token.contains("content") || !token["content"].is_string()) {
      fail(ErrorCode::bad_file, "{}: added token \"{}\" needs a number and a content", file,
           checkpoint::printable(key));
    }
    by_id[id] = token["content"];
  }
  Json specials = Json::array();
  for (const auto& [id, text] : by_id) specials.push_back({{"id", id}, {"text", text}});
  return specials;
}

/// A template that has no file of its own is a key of another.
void add_embedded_template(Sidecars& files, const std::optional<Json>& holder) {
  if (!holder) return;
  if (const Json text = holder->value("chat_template", Json()); text.is_string()) files.emplace(template_file, text);
}

bool copy_json(Sidecars& files, const Source& source, const char* file) {
  auto bytes = source.read_whole(file, max_tokenizer_bytes);
  if (!bytes) return false;
  const std::string text = decode_model_text(*bytes, source.name_of(file));
  if (!Json::accept(text)) fail(ErrorCode::bad_file, "{} is not valid JSON", source.name_of(file));
  files[file] = std::move(*bytes);
  return true;
}

bool add_tiktoken(Sidecars& files, const Source& source, const model::RankedVocabulary& vocabulary) {
  auto ranks = source.read_whole("tiktoken.model", max_tokenizer_bytes);
  if (!ranks) ranks = source.read_whole(rank_file, max_tokenizer_bytes);
  if (!ranks) return false;
  files[rank_file] = std::move(*ranks);
  files[turns_file] = vocabulary.chat_json;
  const auto settings = source.read_json(settings_file);
  if (settings) files[specials_file] = as_file(special_tokens(*settings, source.name_of(settings_file)));
  add_embedded_template(files, settings);
  return true;
}

void add_tokenizer(Sidecars& files, const Source& source, const ModelDescription& model, const Notes& note) {
  if (auto text = source.read_whole(template_file, checkpoint::max_config_bytes)) files[template_file] = *text;
  add_embedded_template(files, source.read_json("chat_template.json"));
  // Other families have a tokenizer.model too, in SentencePiece's format.
  const bool has_ranks = model.spec.ranked_vocabulary && add_tiktoken(files, source, *model.spec.ranked_vocabulary);
  if (has_ranks || copy_json(files, source, bpe_file)) {
    for (const char* file : {settings_file, token_map_file}) copy_json(files, source, file);
    return;
  }
  for (const char* file : {rank_file, "tiktoken.model", "vocab.json", "tekken.json", settings_file}) {
    if (!source.find(file)) continue;
    fail(ErrorCode::unsupported,
         "{} has a {} but no {}, which is the form of tokenizer that is read; add one, or use --no-tokenizer to "
         "convert for --ids alone",
         source.name(), file, bpe_file);
  }
  note(fmt::format("{} has no tokenizer; the container will take only --ids", source.name()));
}

Json vision_settings(const Source& source, const ModelDescription& model, const Notes& note) {
  const auto preprocessor = source.read_json("preprocessor_config.json");
  if (!preprocessor) note("there is no preprocessor_config.json; images are taken to have mean and deviation 0.5");
  return model.spec.tower->vision_json(model.flat.config->at("_outer"), preprocessor.value_or(Json()));
}

}  // namespace

Sidecars make_sidecars(const Source& source, const ModelDescription& model, const container::Manifest& manifest,
                       bool with_tokenizer, const Notes& note) {
  Sidecars files;
  copy_json(files, source, generation_file);
  if (with_tokenizer) add_tokenizer(files, source, model, note);
  if (model.spec.tower != nullptr &&
      std::ranges::any_of(manifest.trunk, model::is_vision_tensor, &container::TrunkTensor::name)) {
    files[vision_file] = as_file(vision_settings(source, model, note));
  }
  return files;
}

bool is_stock_chat_file(std::string_view text) { return families::is_stock_chat_json(text); }

}  // namespace waste::convert
