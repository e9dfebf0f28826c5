#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "waste/tokenizer.hpp"

namespace waste::text {

/// Eight times the largest published vocabulary. A file cannot make a table larger than this by naming one large id.
inline constexpr std::size_t max_tokens = std::size_t{1} << 21;

/// Tokens' bytes by id and back, in one buffer: about 16 bytes a token beside the bytes themselves.
class TokenTable {
 public:
  /// `id` must be below max_tokens. Replaces what the id had.
  void set(std::size_t id, std::string_view bytes);
  /// Makes the tokens set so far known to find(), and no later ones.
  void index();
  /// Gives back spare capacity.
  void shrink();

  std::optional<Token> find(std::string_view bytes) const;
  /// Empty for an id that was never set.
  std::string_view bytes(std::size_t id) const;
  std::size_t size() const { return extents_.size(); }
  std::size_t longest_bytes() const { return longest_bytes_; }

 private:
  struct Extent {
    std::uint32_t offset = 0;
    std::uint32_t length = 0;
  };
  /// The slot that holds `key`, or the free one where it would go.
  std::size_t slot_of(std::string_view key) const;

  std::string buffer_;
  std::vector<Extent> extents_;
  std::vector<Token> slots_;  ///< open addressing; negative is free
  std::size_t longest_bytes_ = 0;
};

}  // namespace waste::text
