#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "waste/tokenizer.hpp"

namespace waste::families {

/// Takes the last two tokens, the last three and so on to rows of one table. Each length has several heads, and each
/// head its own stretch of the table, whose size is a prime.
struct NgramHash {
  struct Settings {
    std::size_t longest = 0;  ///< n-gram
    std::size_t heads_per_length = 0;
    std::size_t least_head_rows = 0;
    std::size_t vocab = 0;
    std::uint64_t seed = 0;
    Token end_token = 0;
  };

  /// That of the model's `table`-th table, counted from 0.
  static NgramHash of(const Settings& settings, std::size_t table);

  std::size_t heads() const { return sizes.size(); }
  std::size_t rows() const { return offsets.back() + sizes.back(); }
  /// For the position at the end of `tokens`. The end token stands for all before the last one, and before the first
  /// token.
  std::size_t row(std::span<const Token> tokens, std::size_t head) const;

  Token end_token = 0;
  std::vector<std::uint64_t> multipliers;  ///< by a token's distance from the position
  std::vector<std::uint64_t> sizes;        ///< by head
  std::vector<std::uint64_t> offsets;
};

}  // namespace waste::families
