#ifdef WASTE_ENCODER_X86

#include "convert/encoder/products.hpp"
#include "convert/encoder/search.hpp"
#include "kernels/simd/avx2/simd.hpp"

WASTE_AVX2_BEGIN
#include "convert/encoder/product_strips.hpp"
#include "convert/encoder/search_lanes.hpp"
WASTE_TARGET_END

void waste::encoder::search_avx2(const SearchJob& job) { search_by_lanes<kernels::avx2::Simd>(job); }

void waste::encoder::add_product_avx2(kernels::ConstRows a, kernels::ConstRows b, kernels::Rows c) {
  add_product_by_strips<kernels::avx2::Simd>(a, b, c);
}

#endif
