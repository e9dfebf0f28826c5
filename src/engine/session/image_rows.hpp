#pragma once

#include <cstddef>
#include <span>
#include <stop_token>
#include <vector>

#include "engine/core.hpp"
#include "engine/session/prompt_layout.hpp"

namespace waste::engine {

/// The embeddings of a prompt's images, in memory borrowed from the expert cache.
class ImageRows {
 public:
  /// Encodes the images that have a position from `first_position` on, a turn each.
  ImageRows(Core& core, const Prompt& prompt, const PromptLayout& layout, std::size_t first_position,
            const std::stop_token& stop);

  /// `position` must belong to one of those images.
  std::span<const float> at(std::size_t position) const;

 private:
  struct Encoded {
    CacheGovernor::Loan loan;
    PromptLayout::Range rows;
    io::Memory values;
  };

  std::size_t width_;
  std::vector<Encoded> encoded_;
};

}  // namespace waste::engine
