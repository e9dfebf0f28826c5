#include "kernels/experts/expert_codecs.hpp"
#include "kernels/experts/tuned_codec.hpp"
#include "kernels/simd/avx512/ints.hpp"

WASTE_AVX512_BEGIN
#include "kernels/experts/expert_entries.hpp"
#include "kernels/experts/published_codec.hpp"
#include "kernels/simd/avx512/expert_nibble.hpp"
#include "kernels/simd/avx512/expert_vq.hpp"
WASTE_TARGET_END

namespace waste::kernels::avx512 {
namespace {

template <class MatvecKind, class DecoderKind>
std::unique_ptr<ExpertCodec> assemble(const ExpertFormat& format) {
  return make_tuned_codec<MatvecKind, DecoderKind>(format, generic::multiply_tile<Ints>);
}

template <std::size_t stages, std::size_t index_bits>
std::unique_ptr<ExpertCodec> by_permutes(const ExpertFormat& format) {
  return assemble<PermuteMatvec<stages, index_bits>, PermuteDecoder<stages, index_bits>>(format);
}

}  // namespace

std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format) {
  if (!format.has_codebooks()) return generic::make_published_codec<Ints>(format);
  if (format.encoding == ExpertEncoding::nibble) return assemble<NibbleMatvec, NibbleDecoder>(format);
  if (format.index_bits == 6) return by_permutes<4, 6>(format);
  if (format.stages == 2) return by_permutes<2, 8>(format);
  if (format.stages == 3) return by_permutes<3, 8>(format);
  if (format.stages == 4) return by_permutes<4, 8>(format);
  return generic::make_entry_codec<Ints, generic::ByteCells<Ints, 0>>(format);
}

}  // namespace waste::kernels::avx512
