#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "kernels/trunk/trunk_matrix.hpp"
#include "model/inventory.hpp"

namespace waste::model {

struct Matrix {
  enum class Access {
    whole,     ///< once a step, in the order declared, so it can be streamed
    any_time,  ///< out of turn, so it stays in memory
    by_head,   ///< in slices, on the workers, so it stays in memory
    by_row,    ///< a row at a time from disk
    table,     ///< the same, with its scales on disk too, and read ahead of its use
  };

  std::string name;
  Access access = Access::whole;
  kernels::TrunkMatrix stored;  ///< `codes` is null unless the matrix is resident

  /// A streamed matrix is the trunk stream's extents from `first_extent` on, each `extent_rows` rows. Else 0.
  std::size_t extent_rows = 0;
  std::size_t first_extent = 0;

  bool is_multiplied() const { return access != Access::by_row && access != Access::table; }
  bool is_resident() const { return is_multiplied() && extent_rows == 0; }
  bool has_resident_scales() const { return access != Access::table; }
  std::size_t rows() const { return stored.rows; }
  std::size_t cols() const { return stored.row.cols; }
};

struct Vector {
  TensorNeed need;
  std::size_t size = 0;
  bool transposed = false;  ///< loaded with its last dimension first
  float offset = 0;         ///< added to each value as it is loaded
  std::span<const float> values;

  operator std::span<const float>() const { return values; }
};

/// The views through which parts use their tensors. load_trunk() fills in the values. References stay valid.
class Weights {
 public:
  const Matrix& matrix(std::string name, std::size_t rows, std::size_t cols,
                       Matrix::Access access = Matrix::Access::whole);
  /// Without `transposed`, the values are in the stored order.
  const Vector& vector(TensorNeed need, bool transposed = false, float offset = 0);
  const Vector& norm(std::string name, std::size_t width) { return vector({std::move(name), {width}}); }

  std::deque<Matrix>& matrices() { return matrices_; }
  const std::deque<Matrix>& matrices() const { return matrices_; }
  std::deque<Vector>& vectors() { return vectors_; }
  const std::deque<Vector>& vectors() const { return vectors_; }

 private:
  std::deque<Matrix> matrices_;
  std::deque<Vector> vectors_;
};

}  // namespace waste::model
