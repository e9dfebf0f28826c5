#pragma once
// The end tokens that a model's files name.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/json.hpp"
#include "text/vocabulary.hpp"

namespace waste::text {

struct NamedEndToken {
  std::optional<std::uint64_t> id;  ///< empty for a spelling that the vocabulary lacks
  std::string written;              ///< the number or the quoted spelling
  std::string file;
};

/// The eos_token_id of `settings`: absent, null, a number or a list. Throws, naming `file`, at anything else.
std::vector<NamedEndToken> listed_end_tokens(const Json& settings, const std::string& file);

/// Those of generation_config.json and, unless `vocabulary` is null, of the tokenizer's files.
std::vector<NamedEndToken> read_end_tokens(const std::filesystem::path& container, const Vocabulary* vocabulary);

}  // namespace waste::text
