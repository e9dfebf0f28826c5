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

VocabularyMemory vocabulary_memory(const std::filesystem::path& container) {
  const auto file = vocabulary_file(container);
  if (!file) return {};
  std::error_code error;
  const std::uint64_t file_bytes = std::filesystem::file_size(*file, error);
  if (error) return {};
  return {.peak_bytes = 2 * mib + 3 * file_bytes, .steady_bytes = mib + 3 * file_bytes / 2};
}

}  // namespace waste::text
