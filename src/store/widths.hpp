#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

#include "kernels/experts/expert_format.hpp"

namespace waste::store {

/// The user's choices for a conversion, as in convert::Options.
struct Widths {
  std::optional<kernels::ExpertFormat> format;
  std::optional<std::size_t> trunk_bits;
  bool as_published = false;

  bool are_chosen() const { return format || trunk_bits || as_published; }
  /// As "nibble-4 experts and the default trunk". Receipts hold these words, and they are compared.
  std::string label() const;
};

/// Those that an unfinished conversion was begun with. None are chosen if they were the defaults, or there is none.
Widths widths_of_unfinished(const std::filesystem::path& container);

}  // namespace waste::store
