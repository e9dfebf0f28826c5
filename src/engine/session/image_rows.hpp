#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "engine/core.hpp"
#include "engine/session/prompt_layout.hpp"

namespace waste::engine {

/// The embeddings of a prompt's images, in memory borrowed from the expert cache. What has been encoded, even of one
/// image, outlasts a stop, and serves the next prompt that has that image.
class ImageRows {
 public:
  ImageRows(Core& core, MemoryPool::Borrower& borrower) : core_(core), loan_(borrower) {}

  /// Keeps only the images with a position from `first_position` on, and borrows what it takes to encode them. That may
  /// wait for other sessions, which may call clear() meanwhile; if so, ask again. Throws if they can never fit.
  void want(const Prompt& prompt, const PromptLayout& layout, std::size_t first_position, const std::stop_token& stop);
  /// Encodes those images, a turn for each part of the tower, and calls `after_part`, which may throw.
  void encode(const Prompt& prompt, const std::stop_token& stop, pipeline::FunctionRef<void()> after_part);
  /// `position` must belong to one of them.
  std::span<const float> at(std::size_t position) const;

  bool empty() const { return images_.empty(); }
  void clear();

 private:
  struct Entry {
    Key key = 0;
    std::size_t index = 0;  ///< in the prompt
    PromptLayout::Range rows;
    io::Memory values;
    std::unique_ptr<model::Tower::Encoding> encoding;  ///< while it is part of the way through
    bool is_encoded = false;
  };

  std::size_t values_bytes(const Entry& image) const;
  /// What the images hold between turns.
  std::uint64_t resting_bytes() const;
  void advance(Entry& image, const Prompt& prompt, const std::stop_token& stop);

  Core& core_;
  MemoryPool::Loan loan_;
  std::vector<Entry> images_;
};

}  // namespace waste::engine
