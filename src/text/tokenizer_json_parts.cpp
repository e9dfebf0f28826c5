#include "text/tokenizer_json_parts.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "text/pattern.hpp"

namespace waste::text {
namespace {

constexpr std::string_view gpt2_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

}  // namespace

const Json& part_of(const Json& object, const char* key) {
  static const Json absent;
  return object.contains(key) ? object[key] : absent;
}

TokenizerJsonParts::TokenizerJsonParts(const Json& root, const std::string& source, BpeModel& model)
    : source_(source), model_(model) {
  for (const Json* step : steps_of(part_of(root, "normalizer"), "normalizers")) add_normaliser(*step);
  for (const Json* step : steps_of(part_of(root, "pre_tokenizer"), "pretokenizers")) add_pre_tokeniser(*step);
  for (const Json* step : steps_of(part_of(root, "post_processor"), "processors")) add_post_processor(*step);
  if (byte_level_) return;
  for (const Json* step : steps_of(part_of(root, "decoder"), "decoders")) add_decoder(*step);
  if (!decodes_bytes_) refuse("neither the pre_tokenizer ByteLevel nor the decoder ByteFallback");
}

std::string TokenizerJsonParts::decode(std::string_view spelling) const {
  if (spelling.size() == 6 && spelling.starts_with("<0x") && spelling.ends_with('>')) {
    unsigned char byte = 0;
    if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr == &spelling[5]) return {static_cast<char>(byte)};
  }
  return decoder_.apply({spelling}).bytes;
}

void TokenizerJsonParts::refuse(std::string_view what) const {
  fail(ErrorCode::unsupported, "{} uses {}, which is not supported", source_, what);
}

void TokenizerJsonParts::refuse(std::string_view key, const Json& value) const {
  constexpr std::size_t longest_quote = 160;
  refuse(fmt::format("{} {}", key, value.dump(-1, ' ', true).substr(0, longest_quote)));
}

void TokenizerJsonParts::require_off(const Json& part, std::initializer_list<const char*> keys) const {
  for (const char* key : keys) {
    const Json& value = part_of(part, key);
    if (!value.is_null() && value != false && value != Json("") && value != 0) refuse(key, value);
  }
}

std::vector<const Json*> TokenizerJsonParts::steps_of(const Json& part, const char* list_key) const {
  constexpr std::size_t most_steps = 8;
  if (part.is_null()) return {};
  if (part_of(part, "type") != "Sequence") return {&part};
  std::vector<const Json*> steps;
  for (const Json& member : part_of(part, list_key)) {
    for (const Json* step : steps_of(member, list_key)) steps.push_back(step);
    if (steps.size() > most_steps) refuse(fmt::format("more than {} {}", most_steps, list_key));
  }
  return steps;
}

const std::string& TokenizerJsonParts::short_text(const Json& part, const char* key) const {
  constexpr std::size_t character_bytes = 4;
  const Json& value = part_of(part, key);
  const auto* text = value.get_ptr<const std::string*>();
  if (text == nullptr || text->empty() || text->size() > character_bytes) refuse(fmt::format("the {}", key), value);
  return *text;
}

Normaliser::Step TokenizerJsonParts::replacement(const Json& part) const {
  const Json& pattern = part_of(part, "pattern");
  if (!pattern.contains("String")) refuse("the Replace pattern", pattern);
  return {Normaliser::Step::Kind::replace, short_text(pattern, "String"), short_text(part, "content")};
}

Metaspace TokenizerJsonParts::metaspace(const Json& part) const {
  Metaspace made{short_text(part, "replacement")};
  const Json& scheme = part_of(part, "prepend_scheme");
  if (scheme == "never" || part_of(part, "add_prefix_space") == false) {
    made.prepend = Metaspace::Prepend::never;
  } else if (scheme == "first") {
    made.prepend = Metaspace::Prepend::first;
  } else if (!scheme.is_null() && scheme != "always") {
    refuse("the prepend_scheme", scheme);
  }
  return made;
}

void TokenizerJsonParts::add_normaliser(const Json& part) {
  using Kind = Normaliser::Step::Kind;
  auto& steps = model_.normaliser.steps;
  const Json& type = part_of(part, "type");
  if (type == "NFC") {
    steps.push_back({Kind::nfc});
  } else if (type == "Prepend") {
    steps.push_back({Kind::prepend, "", short_text(part, "prepend")});
  } else if (type == "Replace") {
    // Each could multiply the text's length.
    if (std::ranges::count(steps, Kind::replace, &Normaliser::Step::kind) > 0) refuse("a second normalizer Replace");
    steps.push_back(replacement(part));
  } else {
    refuse("the normalizer", type);
  }
}

void TokenizerJsonParts::add_pre_tokeniser(const Json& part) {
  auto& steps = model_.pre_tokenisers;
  const Json& type = part_of(part, "type");
  if (byte_level_) refuse("after ByteLevel the pre_tokenizer", type);
  if (type == "ByteLevel") {
    require_off(part, {"add_prefix_space"});
    if (part_of(part, "use_regex") != false) steps.emplace_back(Splitter(translate_pattern(gpt2_pattern)));
    byte_level_ = true;
  } else if (type == "Digits") {
    steps.emplace_back(Splitter(part_of(part, "individual_digits") == true ? R"(\p{N})" : R"(\p{N}+)"));
  } else if (type == "Split") {
    add_split(part);
  } else if (type == "Metaspace") {
    const Metaspace step = metaspace(part);
    if (step.space.find(' ') != std::string::npos) refuse("the replacement", step.space);
    steps.emplace_back(step);
    if (part_of(part, "split") != false)
      steps.emplace_back(Splitter(literal_pattern(step.space), Matches::merged_with_next));
  } else {
    refuse("the pre_tokenizer", type);
  }
}

void TokenizerJsonParts::add_split(const Json& part) {
  static constexpr std::array behaviours{"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"};
  const Json& behaviour = part_of(part, "behavior");
  const auto known = std::ranges::find_if(behaviours, [&](const char* name) { return behaviour == name; });
  if (known == behaviours.end()) refuse("the Split behavior", behaviour);
  const Json& pattern = part_of(part, "pattern");
  const auto* regex = part_of(pattern, "Regex").get_ptr<const std::string*>();
  const auto* literal = part_of(pattern, "String").get_ptr<const std::string*>();
  if (regex == nullptr && literal == nullptr) refuse("the Split pattern", pattern);
  try {
    model_.pre_tokenisers.emplace_back(
        Splitter(regex != nullptr ? translate_pattern(*regex) : literal_pattern(*literal),
                 static_cast<Matches>(known - behaviours.begin()), part_of(part, "invert") == true));
  } catch (const Error& error) {
    refuse(fmt::format("{} in the Split pattern", error.what()), pattern);
  }
}

void TokenizerJsonParts::add_post_processor(const Json& part) {
  const Json& type = part_of(part, "type");
  if (type == "ByteLevel") return;
  if (type != "TemplateProcessing") refuse("the post_processor", type);
  std::vector<Token> start;
  bool after_text = false;
  for (const Json& item : part_of(part, "single")) {
    if (after_text) refuse("a post_processor that adds tokens after the text");
    after_text = item.contains("Sequence");
    if (after_text) continue;
    const auto* name = part_of(part_of(item, "SpecialToken"), "id").get_ptr<const std::string*>();
    const Json& ids = part_of(part_of(part_of(part, "special_tokens"), name != nullptr ? name->c_str() : ""), "ids");
    if (ids.size() != 1 || !ids.is_array() || !ids[0].is_number_unsigned() || ids[0].get<std::size_t>() >= max_tokens) {
      refuse("the post_processor's item", item);
    }
    start.push_back(ids[0].get<Token>());
  }
  model_.start_tokens.insert(model_.start_tokens.begin(), start.begin(), start.end());
}

void TokenizerJsonParts::add_decoder(const Json& part) {
  const Json& type = part_of(part, "type");
  if (type == "Replace" && !decodes_bytes_ && !fused_ && decoder_.steps.empty()) {
    decoder_.steps.push_back(replacement(part));
  } else if (type == "ByteFallback" && !fused_) {
    decodes_bytes_ = true;
  } else if (type == "Fuse") {
    fused_ = true;
  } else if (type == "Strip" && fused_ && !model_.strips_first_space && part_of(part, "content") == " " &&
             part_of(part, "start") == 1 && part_of(part, "stop") == 0) {
    model_.strips_first_space = true;
  } else {
    refuse("the decoder", part);
  }
}

}  // namespace waste::text
