#pragma once
// The files of a container that hold its vocabulary.

#include <cstdint>
#include <filesystem>
#include <optional>

namespace waste::text {

/// tokenizer.model or tiktoken.model, or tokenizer.json. The last comes first unless there is a specials.json, since
/// beside it a tokenizer.model is SentencePiece's.
std::optional<std::filesystem::path> vocabulary_file(const std::filesystem::path& container);

/// Opens no file.
inline bool has_vocabulary(const std::filesystem::path& container) { return vocabulary_file(container).has_value(); }

/// What loading the container's vocabulary takes, estimated from the file's size. Zero if it has none.
std::uint64_t vocabulary_peak_bytes(const std::filesystem::path& container);

}  // namespace waste::text
