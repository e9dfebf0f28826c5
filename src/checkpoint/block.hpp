#pragma once
// Finding weights in a checkpoint by their plain name and shape, however they are stored.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/checkpoint.hpp"
#include "kernels/numbers/number_type.hpp"

namespace waste::checkpoint {

inline constexpr std::size_t mxfp4_group = 32;

enum class Storage {
  floats,  ///< BF16, F16 or F32
  fp8,     ///< E4M3, times its group's scale
  int4,    ///< nibbles, lowest first, less 8, times their group's scale
  mxfp4,   ///< E2M1 nibbles, lowest first, times their group's power of two
  whole,   ///< I64, as in a table of ids
};

/// Some rows and columns of a tensor that is seen as rows of `row_length` weights. Borrows from the Checkpoint.
struct Block {
  std::string_view name;
  Storage storage = Storage::floats;
  const Tensor* values = nullptr;
  const Tensor* scales = nullptr;  ///< null for floats
  std::size_t row_length = 0;
  /// The tensor is a stack of matrices of this many rows. Groups of rows start afresh in each.
  std::size_t matrix_rows = 1;
  bool transposed = false;     ///< each matrix is stored column by column; the block is then inside one
  std::size_t group_rows = 1;  ///< the rows and the columns that share a scale
  std::size_t group_cols = 1;

  std::size_t first_row = 0;
  std::size_t rows = 0;
  std::size_t row_step = 1;
  std::size_t first_column = 0;
  std::size_t cols = 0;

  std::size_t weights() const { return rows * cols; }
  /// The tensor's row that is the block's `row`.
  std::size_t tensor_row(std::size_t row) const { return first_row + row * row_step; }
  /// The row of `scales` that it uses.
  std::size_t scale_row(std::size_t row) const;
  /// Whether any of it is in that one of Checkpoint::shards().
  bool lies_in(std::size_t shard) const {
    return values->shard == shard || (scales != nullptr && scales->shard == shard);
  }
  Block band(std::size_t first, std::size_t count) const;
};

/// Nothing unless the tensor is BF16, F16 or F32.
std::optional<kernels::NumberType> float_type(const Tensor& tensor);

/// Whether the weights `name` are there, in any storage.
bool has_block(const Checkpoint& checkpoint, const std::string& name);

/// All of the weights `name`. Throws unless they are there, in `shape` once unpacked, and in a storage that can be
/// read. With `floats_transposed`, a tensor that is not packed has its last two dimensions swapped.
Block find_block(const Checkpoint& checkpoint, const std::string& name, const std::vector<std::size_t>& shape,
                 bool floats_transposed = false);

/// Throws if the block holds whole numbers, which are no weights.
void require_weights(const Checkpoint& checkpoint, const Block& block);

/// Whether a tensor of a quantised checkpoint says nothing about the weights: a packed tensor's shape, or a scale for
/// rounding activations, which are kept in f32.
bool is_quantizer_note(const Checkpoint& checkpoint, std::string_view name);

}  // namespace waste::checkpoint
