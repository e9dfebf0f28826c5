#include "text/vocabulary_files.hpp"

#include "support/sizes.hpp"

namespace waste::text {

std::optional<std::filesystem::path> vocabulary_file(const std::filesystem::path& container) {
  const auto has = [&](const char* name) {
    std::error_code ignored;
    return std::filesystem::exists(container / name, ignored);
  };
  if (has("tokenizer.json") && !has("specials.json")) return container / "tokenizer.json";
  for (const char* name : {"tokenizer.model", "tiktoken.model", "tokenizer.json"}) {
    if (has(name)) return container / name;
  }
  return std::nullopt;
}

std::uint64_t vocabulary_peak_bytes(const std::filesystem::path& container) {
  const auto file = vocabulary_file(container);
  if (!file) return 0;
  std::error_code error;
  const std::uint64_t file_bytes = std::filesystem::file_size(*file, error);
  return error ? 0 : 2 * mib + 3 * file_bytes;
}

}  // namespace waste::text
