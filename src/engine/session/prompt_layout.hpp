#pragma once

#include <cstddef>
#include <vector>

#include "engine/session/keys.hpp"
#include "model/tower.hpp"
#include "waste/tokenizer.hpp"

namespace waste::engine {

/// A prompt as positions, each image expanded to its rows.
struct PromptLayout {
  struct Range {
    std::size_t first = 0;
    std::size_t count = 0;
  };

  PromptLayout() = default;
  /// `tower` is needed only if there are images. Throws for an id outside the vocabulary, or an image without a
  /// placeholder. Placeholders beyond the images are ordinary tokens, and are counted in `spare_placeholders`.
  PromptLayout(const Prompt& prompt, std::size_t vocab, const model::Tower* tower);

  std::vector<Key> keys;
  std::vector<Range> images;
  std::vector<std::size_t> boundaries;  ///< in positions
  std::size_t spare_placeholders = 0;
};

}  // namespace waste::engine
