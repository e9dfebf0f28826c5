#include "text/vocabulary_files.hpp"

#include "support/sizes.hpp"

namespace waste::text {

std::optional<std::filesystem::path> vocabulary_file(const std::filesystem::path& container) {
  for (const char* name : {"tokenizer.model", "tiktoken.model", "tokenizer.json"}) {
    std::error_code ignored;
    if (std::filesystem::exists(container / name, ignored)) return container / name;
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
