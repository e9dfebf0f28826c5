#include "kernels/experts/expert_codec.hpp"

#include <algorithm>

#include "kernels/experts/expert_codecs.hpp"
#include "kernels/experts/fixed_point.hpp"

namespace waste::kernels {

std::size_t PlainInputCodec::packed_bytes(std::size_t cols) const { return round_up(cols * sizeof(float), cache_line); }

void PlainInputCodec::pack(std::span<const float> x, std::byte* packed) const {
  std::ranges::copy(x, reinterpret_cast<float*>(packed));
}

std::unique_ptr<ExpertCodec> make_expert_codec(const ExpertFormat& format, Isa isa) {
  const bool has_tuned_shape = format.has_codebooks()
                                   ? format.vec_dim == position_cols && format.index_block == block_rows
                                   : format.holds_numbers() || format.vec_dim == four_bit_run;
  switch (has_tuned_shape ? isa : Isa::portable) {
#ifdef WASTE_HAS_AVX2
    case Isa::avx2:
      return avx2::make_codec(format);
#endif
#ifdef WASTE_HAS_AVX512
    case Isa::avx512:
      return avx512::make_codec(format);
#endif
#ifdef WASTE_HAS_NEON
    case Isa::neon:
      return neon::make_codec(format);
#endif
    default:
      return portable::make_codec(format);
  }
}

}  // namespace waste::kernels
