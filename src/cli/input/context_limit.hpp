#pragma once

#include <cstddef>
#include <string_view>

#include "waste/tokenizer.hpp"

namespace waste::cli {

/// Throws ErrorCode::context_full at text that cannot fit, before it has cost much time or memory. Text that passes may
/// still be a little too long.
struct ContextLimit {
  Tokenizer tokenizer;
  std::size_t context = 0;
  std::size_t trained_context = 0;

  /// For a reader, which knows no more than the size so far.
  void check_size(std::size_t bytes) const;
  void check_text(std::string_view text, bool is_markup) const;
};

}  // namespace waste::cli
