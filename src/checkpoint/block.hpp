#pragma once
// Blocks of weights: finding them, fetching many at once, and widening them to f32.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/checkpoint.hpp"

namespace waste::checkpoint {

inline constexpr std::size_t mxfp4_group = 32;

/// A rectangle of a tensor that is seen as rows of `row_length` weights. Borrows from the Checkpoint.
struct Block {
  std::string_view name;
  const Tensor* values = nullptr;
  const Tensor* exponents = nullptr;  ///< only of an MXFP4 pair
  std::size_t row_length = 0;
  std::size_t first_row = 0;
  std::size_t rows = 0;
  std::size_t first_column = 0;
  std::size_t cols = 0;

  std::size_t weights() const { return rows * cols; }
  /// Whether any of it is in that one of Checkpoint::shards().
  bool lies_in(std::size_t shard) const {
    return values->shard == shard || (exponents != nullptr && exponents->shard == shard);
  }
  Block band(std::size_t first, std::size_t count) const;
};

/// Whether there is a tensor `name`, or an MXFP4 pair made from it.
bool has_block(const Checkpoint& checkpoint, const std::string& name);

/// All of the tensor `name`, or of the MXFP4 pair made from it. Throws unless it is there, in `shape`, with a type
/// that can be read.
Block find_block(const Checkpoint& checkpoint, const std::string& name, const std::vector<std::size_t>& shape);

/// Makes a scratch buffer at least `size` long, never holding the old and the new memory at once.
template <class T>
void grow(std::vector<T>& buffer, std::size_t size) {
  if (size <= buffer.size()) return;
  buffer = std::vector<T>();
  buffer.resize(size);
}

/// The bytes of some blocks. Neighbours in a file are read together, and the buffer is reused.
class FetchedBlocks {
 public:
  explicit FetchedBlocks(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  /// What fetch() would read and hold: the blocks' whole rows, once each.
  static std::uint64_t size_of(std::span<const Block> blocks);

  /// Replaces what is held. The members below take any band of these blocks, on any thread.
  void fetch(std::span<const Block> blocks);

  /// The weights, row-major. Throws, naming the tensor, at one that is not finite.
  void widen(const Block& block, std::span<float> out) const;

  /// An MXFP4 block's bytes as published, [rows][cols / 2] and [rows][cols / 32]. Throws at a NaN exponent.
  void copy_mxfp4(const Block& block, std::span<std::byte> codes, std::span<std::byte> exponents) const;

  /// Continues a CRC-32 with the bytes held from one shard.
  std::uint32_t checksum(std::size_t shard, std::uint32_t before) const;

 private:
  struct Run {
    std::size_t shard = 0;
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
    std::size_t held_at = 0;
  };

  static std::vector<Run> merge_runs(std::span<const Block> blocks);
  void read_runs();
  /// Where a row of the block starts in one of its tensors.
  const std::byte* row_start(const Block& block, const Tensor& tensor, std::size_t row) const;
  [[noreturn]] void refuse_row(const Block& block, std::size_t row) const;

  const Checkpoint& checkpoint_;
  std::vector<Run> runs_;
  std::vector<std::byte> buffer_;
};

}  // namespace waste::checkpoint
