#ifdef WASTE_ENCODER_X86

#include "convert/encoder/products.hpp"
#include "convert/encoder/search.hpp"
#include "kernels/simd/avx512/simd.hpp"

WASTE_AVX512_BEGIN
#include "convert/encoder/product_strips.hpp"
#include "convert/encoder/search_lanes.hpp"
WASTE_TARGET_END

void waste::encoder::search_avx512(const SearchJob& job) { search_by_lanes<kernels::avx512::Simd>(job); }

void waste::encoder::add_product_avx512(kernels::ConstRows a, kernels::ConstRows b, kernels::Rows c) {
  add_product_by_strips<kernels::avx512::Simd>(a, b, c);
}

#endif
