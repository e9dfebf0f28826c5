#include "engine/tokenizer_parts.hpp"

#include <nlohmann/json.hpp>
#include <optional>

#include "container/sealed_files.hpp"
#include "families/chat_formats.hpp"
#include "families/rank_rules.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste {
namespace {

/// Also checks the tokenizer's files against it.
std::optional<container::Manifest> manifest_beside(const std::filesystem::path& model) {
  const auto file = model / container::manifest_file;
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return std::nullopt;
  const std::string text = decode_text(read_file(file, container::max_manifest_bytes), file.string());
  container::Manifest manifest = container::parse_manifest(text, file.string());
  container::check_sealed_files(model, manifest);
  return manifest;
}

text::Vocabulary load_vocabulary(const std::filesystem::path& model,
                                 const std::optional<container::Manifest>& manifest) {
  if (!manifest) return text::Vocabulary::load(model);
  return text::Vocabulary::load(model, families::rank_rules(model, *manifest));
}

std::size_t configured_ids(const std::optional<container::Manifest>& manifest, std::size_t otherwise) {
  const Json size = manifest ? manifest->config->value("vocab_size", Json()) : Json();
  return size.is_number_unsigned() ? size.get<std::size_t>() : otherwise;
}

}  // namespace

TokenizerParts::TokenizerParts(const std::filesystem::path& model) : TokenizerParts(model, manifest_beside(model)) {}

TokenizerParts::TokenizerParts(const std::filesystem::path& model, const std::optional<container::Manifest>& manifest)
    : vocabulary(load_vocabulary(model, manifest)), ids(configured_ids(manifest, vocabulary.size())) {
  image_markup = chat::media_block_markup(vocabulary);
  try {
    format = chat::load_format(model, vocabulary);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    why_no_format = error.what();
  }
}

const chat::Format& TokenizerParts::usable_format() const {
  if (!format) throw Error(ErrorCode::unsupported, why_no_format);
  return *format;
}

}  // namespace waste
