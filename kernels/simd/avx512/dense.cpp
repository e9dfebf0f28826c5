#include "kernels/dense.hpp"

#include "kernels/simd/avx512/simd.hpp"

WASTE_AVX512_BEGIN
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/trunk/integer_trunk.hpp"
#include "kernels/trunk/word_dot.hpp"

namespace waste::kernels::avx512 {
namespace {

struct Vectors {
  using Simd = avx512::Simd;
  using Ints = std::int32_t __attribute__((vector_size(64)));
  using UnsignedInts = std::uint32_t __attribute__((vector_size(64)));
  using Words = std::uint16_t __attribute__((vector_size(64)));
  using SignedWords = std::int16_t __attribute__((vector_size(64)));
};

struct Dot : generic::WordDot<Vectors> {
  static constexpr std::size_t matmul_vectors = 4;
  static constexpr std::size_t matmul_tokens = 6;
  static constexpr std::size_t winograd_tokens = 5;

  template <int bits>
  static Ints load_codes(const std::byte* group, std::size_t part) {
    if constexpr (bits != 3) return load_operand(group + 64 * part);
    // Of 48 bytes, each word gets the two that its four fields lie in: lane i has bytes 3i + {0, 1, 1, 2}.
    const Ints order = Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 0x03030303 + 0x02010100;
    const auto bytes = reinterpret_cast<__m512i>(Simd::load_first(group, 12));
    const __m512i words = _mm512_permutexvar_epi8(reinterpret_cast<__m512i>(order), bytes);
    return reinterpret_cast<Ints>(_mm512_srlv_epi16(words, _mm512_set1_epi32(4 << 16)));
  }

  static Sum add_products(Sum sum, Ints weights, Operand x) {
    return reinterpret_cast<Ints>(_mm512_dpwssd_epi32(
        reinterpret_cast<__m512i>(sum), reinterpret_cast<__m512i>(weights), reinterpret_cast<__m512i>(x)));
  }

  static void zip(Ints a, Ints b, Ints& low, Ints& high) {
    low = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    high = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
  }
};

}  // namespace

DenseKernels dense_kernels() {
  static constexpr generic::IntegerTrunk<Dot> trunk;
  static constexpr generic::FloatKernelsOn<Simd> floats;
  return {trunk, floats};
}

}  // namespace waste::kernels::avx512
WASTE_TARGET_END
