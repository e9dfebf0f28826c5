#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "families/qwen3/ngram_hash.hpp"
#include "model/parts/norm.hpp"
#include "model/step.hpp"

namespace waste::families {

/// Flash-Next's per-layer embedding, a direct sublayer of GatedStreams. The table rows of a position's n-grams give a
/// value, and a key for each stream. The stream takes as much of the value as it agrees with its key, and a dilated
/// convolution of what it took.
struct NgramEmbedding {
  /// A tensor that holds consecutive rows of the table.
  struct Piece {
    std::string name;
    std::size_t rows = 0;
  };

  NgramHash hash;
  std::vector<Piece> pieces;
  std::size_t row_width = 0;
  std::size_t streams = 0;
  std::size_t taps = 0;
  model::Norm norm;

  std::unique_ptr<model::Block> declare(const model::Scope& layer) const;
};

}  // namespace waste::families
