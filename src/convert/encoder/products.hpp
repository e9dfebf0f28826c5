#pragma once
// Dense f32 matrices and their products. No result depends on the threads.

#include <cstddef>
#include <vector>

#include "kernels/rows.hpp"

namespace waste::encoder {

/// A matrix that starts as zeros. Its rows are aligned, and an odd number of cache lines apart, so that a column does
/// not crowd a few sets of the cache.
class Floats : public kernels::Rows {
 public:
  Floats() = default;
  Floats(std::size_t row_count, std::size_t row_width);
  Floats(Floats&&) = default;
  Floats& operator=(Floats&&) = default;

 private:
  std::vector<float> memory_;
};

/// c += a · b, on the calling thread. Quickest where `a` has about tile_rows rows.
void add_product(kernels::ConstRows a, kernels::ConstRows b, kernels::Rows c);
inline constexpr std::size_t tile_rows = 96;

// These run on the calling thread's oneTBB arena.

/// Adds factor · xᵀx to the upper triangle of `square`, and spoils the rest.
void add_gram(float factor, kernels::ConstRows x, kernels::Rows square);

/// Transposes the upper triangle into the lower, and leaves zeros in its place.
void move_to_lower(kernels::Rows square);

void add_product_avx2(kernels::ConstRows a, kernels::ConstRows b, kernels::Rows c);
void add_product_avx512(kernels::ConstRows a, kernels::ConstRows b, kernels::Rows c);

}  // namespace waste::encoder
