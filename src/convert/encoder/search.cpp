#include "convert/encoder/search.hpp"

#include <numeric>

#include "kernels/simd/portable/simd.hpp"
// After the Simd that it is used with.
#include "convert/encoder/search_lanes.hpp"

namespace waste::encoder {

SearchBooks::SearchBooks(std::span<const float> codebooks, std::size_t entry_count)
    : stages(codebooks.size() / (entry_count * vec_dim)),
      entries(entry_count),
      values(codebooks.begin(), codebooks.end()) {
  terms.reserve(stages * entries * terms_per_entry);
  for (std::size_t at = 0; at < values.size(); at += vec_dim) {
    const auto entry = codebooks.subspan(at, vec_dim);
    terms.push_back(std::inner_product(entry.begin(), entry.end(), entry.begin(), 0.0F));
    for (const float value : entry) terms.push_back(-2 * value);
  }
}

void search(const SearchJob& job, [[maybe_unused]] kernels::Isa isa) {
#ifdef WASTE_ENCODER_X86
  if (isa == kernels::Isa::avx512) return search_avx512(job);
  if (isa == kernels::Isa::avx2) return search_avx2(job);
#endif
  search_by_lanes<kernels::portable::Simd>(job);
}

}  // namespace waste::encoder
