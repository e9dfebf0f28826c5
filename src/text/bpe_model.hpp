#pragma once
// What a tokenizer file says, in one form for both kinds of file.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "text/spellings.hpp"
#include "text/splitter.hpp"
#include "text/token_table.hpp"

namespace waste::text {

struct Merge {
  std::uint64_t pair = 0;  ///< see pair_key()
  std::uint32_t rank = 0;
  Token result = 0;
};

inline std::uint64_t pair_key(Token left, Token right) {
  return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

struct BpeModel {
  TokenTable tokens;
  std::optional<std::size_t> ranks;  ///< tiktoken: the ordinary tokens, which come first
  /// Sorted by pair. tiktoken has no list: any two tokens that spell a third merge, with its id as their rank.
  std::optional<std::vector<Merge>> merges;

  // The steps before merging, in their order.
  bool cuts_long_runs = false;  ///< as Kimi's tokenizer does, which changes the ids
  Spellings controls;           ///< found in markup only
  bool normalises = false;      ///< to NFC
  Spellings added;              ///< ordinary text that bypasses merging, such as runs of spaces
  std::vector<Splitter> splitters;
};

/// `specials` is read as the specials.json beside `ranks_file`, and may be empty.
BpeModel parse_tiktoken(std::string_view ranks, std::string_view specials, const std::filesystem::path& ranks_file);
BpeModel parse_tokenizer_json(std::string_view json, const std::filesystem::path& file);

}  // namespace waste::text
