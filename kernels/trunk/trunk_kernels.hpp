#pragma once

#include <cstddef>
#include <span>

#include "kernels/isa.hpp"
#include "kernels/rows.hpp"
#include "kernels/trunk/trunk_matrix.hpp"

namespace waste::kernels {

/// Products with trunk matrices. Stateless and thread-safe; `packed` and `scratch` are 64-byte aligned.
class TrunkKernels {
 public:
  /// Rows that a call should cover a multiple of, for speed.
  static constexpr std::size_t row_tile = 64;
  /// Size of the `scratch` of one thread.
  static constexpr std::size_t scratch_bytes = std::size_t{1} << 20;

  /// Bytes of one token's input in the form that multiply() reads: a multiple of 64.
  virtual std::size_t packed_bytes(const RowFormat& row, Arithmetic arithmetic) const = 0;
  virtual void pack(const RowFormat& row, Arithmetic arithmetic, std::span<const float> x, std::byte* packed) const = 0;

  /// y[t][r] = w[r] · x[t], for y.count tokens packed back to back with the same RowFormat and Arithmetic.
  virtual void multiply(const TrunkMatrix& w, Arithmetic arithmetic, const std::byte* packed, Rows y,
                        std::byte* scratch) const = 0;

  /// y[t] = Σ_r x[t][r] · w[r], in f32. A token's result does not depend on the other tokens.
  virtual void multiply_transposed(const TrunkMatrix& w, ConstRows x, Rows y, std::byte* scratch) const = 0;

  /// The exact weights of w.rows rows.
  virtual void dequantise(const TrunkMatrix& w, Rows out) const = 0;

 protected:
  ~TrunkKernels() = default;
};

/// `isa` must be supported.
const TrunkKernels& trunk_kernels(Isa isa);

}  // namespace waste::kernels
