#pragma once
// The files of a container that hold its vocabulary.

#include <cstdint>
#include <filesystem>
#include <optional>

namespace waste::text {

/// The first of tokenizer.model, tiktoken.model and tokenizer.json that the container has.
std::optional<std::filesystem::path> vocabulary_file(const std::filesystem::path& container);

/// Opens no file.
inline bool has_vocabulary(const std::filesystem::path& container) { return vocabulary_file(container).has_value(); }

struct VocabularyMemory {
  std::uint64_t peak_bytes = 0;    ///< while loading
  std::uint64_t steady_bytes = 0;  ///< afterwards
};

/// What loading the container's vocabulary takes, estimated from the file's size. Zero if it has none.
VocabularyMemory vocabulary_memory(const std::filesystem::path& container);

}  // namespace waste::text
