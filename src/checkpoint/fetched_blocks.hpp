#pragma once
// Fetching many blocks of weights at once, and decoding them.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "checkpoint/block.hpp"

namespace waste::checkpoint {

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

  /// How copy() lays out the scales of FP8 and INT4: row-major, one for each group. No group may cross one of the
  /// block's.
  struct ScaleLayout {
    std::size_t group_rows = 1;
    std::size_t group_cols = 1;
    kernels::NumberType type = kernels::NumberType::f32;
  };

  /// The block's codes as published, row-major, and its scales; MXFP4's stay exponent bytes. Throws as widen() does.
  void copy(const Block& block, const ScaleLayout& layout, std::span<std::byte> codes,
            std::span<std::byte> scales) const;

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
  const std::byte* held(const Tensor& tensor, std::uint64_t offset) const;
  /// The codes of one row of the block. Those of a transposed block are gathered in `spare`.
  std::span<const std::byte> row_codes(const Block& block, std::size_t row, std::vector<std::byte>& spare) const;
  /// The scales of a row, from the tensor's first column.
  const std::byte* row_scales(const Block& block, std::size_t row) const;
  void copy_scales(const Block& block, const ScaleLayout& layout, std::span<std::byte> out) const;
  [[noreturn]] void refuse_row(const Block& block, std::size_t row) const;

  const Checkpoint& checkpoint_;
  std::vector<Run> runs_;
  std::vector<std::byte> buffer_;
};

}  // namespace waste::checkpoint
