#include "engine/tokenizer_parts.hpp"

#include <nlohmann/json.hpp>
#include <optional>

#include "container/sealed_files.hpp"
#include "families/chat_formats.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/text_file.hpp"

namespace waste {
namespace {

/// Also checks the tokenizer's files against the manifest, if there is one.
std::optional<std::size_t> configured_vocab_size(const std::filesystem::path& model) {
  const auto file = model / container::manifest_file;
  std::error_code ignored;
  if (!std::filesystem::exists(file, ignored)) return std::nullopt;
  const std::string text = decode_text(read_file(file, container::max_manifest_bytes), file.string());
  const container::Manifest manifest = container::parse_manifest(text, file.string());
  container::check_sealed_files(model, manifest);
  const auto& config = manifest.config;
  const auto size = config->find("vocab_size");
  return size != config->end() && size->is_number_unsigned() ? std::optional(size->get<std::size_t>()) : std::nullopt;
}

}  // namespace

TokenizerParts::TokenizerParts(const std::filesystem::path& model)
    : vocabulary(text::Vocabulary::load(model)), ids(configured_vocab_size(model).value_or(vocabulary.size())) {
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
