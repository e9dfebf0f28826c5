#include "kernels/dense.hpp"

#include "kernels/simd/avx2/simd.hpp"

WASTE_AVX2_BEGIN
#include "kernels/elementwise/elementwise.hpp"
#include "kernels/trunk/integer_trunk.hpp"
#include "kernels/trunk/word_dot.hpp"

namespace waste::kernels::avx2 {
namespace {

struct Vectors {
  using Simd = avx2::Simd;
  using Ints = std::int32_t __attribute__((vector_size(32)));
  using UnsignedInts = std::uint32_t __attribute__((vector_size(32)));
  using Words = std::uint16_t __attribute__((vector_size(32)));
  using SignedWords = std::int16_t __attribute__((vector_size(32)));
};

struct Dot : generic::WordDot<Vectors> {
  static constexpr std::size_t matmul_vectors = 2;
  static constexpr std::size_t matmul_tokens = 6;
  static constexpr std::size_t winograd_tokens = 4;

  template <int bits>
  static Ints load_codes(const std::byte* group, std::size_t part) {
    if constexpr (bits != 3) return load_operand(group + 32 * part);
    // 24 bytes, as two overlapping halves. Each word gets the two bytes that its four fields lie in.
    const auto* low = reinterpret_cast<const __m128i*>(group + 24 * part);
    const auto* high = reinterpret_cast<const __m128i*>(group + 24 * part + 8);
    const __m256i order = _mm256_setr_epi8(0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11,  //
                                           4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11, 12, 13, 14, 14, 15);
    const __m256i words = _mm256_shuffle_epi8(_mm256_loadu2_m128i(high, low), order);
    return reinterpret_cast<Ints>(_mm256_blend_epi16(words, _mm256_srli_epi16(words, 4), 0xAA));
  }

  static Sum add_products(Sum sum, Ints weights, Operand x) {
    const __m256i products = _mm256_madd_epi16(reinterpret_cast<__m256i>(weights), reinterpret_cast<__m256i>(x));
    return in_register(reinterpret_cast<Ints>(_mm256_add_epi32(reinterpret_cast<__m256i>(sum), products)));
  }

  static void zip(Ints a, Ints b, Ints& low, Ints& high) {
    low = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    high = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
  }
};

/// Leaves the middle nibbles of a word where they are, and shifts their sums down instead. That saves a lone token
/// two instructions in each group, and would cost every further token two.
struct UnshiftedNibbleDot {
  struct Plane {
    Dot::Ints weights;
    std::size_t place;  ///< of its nibbles in their words
  };
  struct Sum {
    Dot::Ints by_place[3];
  };

  template <int bits>
  static Plane plane(Dot::Ints codes, std::size_t p) {
    if (p == 3) return {Dot::plane<bits>(codes, p), 0};
    return {codes & (0x000F000F << bits * p), p};
  }
  static Sum add_products(Sum sum, Plane plane, Dot::Operand x) {
    sum.by_place[plane.place] = Dot::add_products(sum.by_place[plane.place], plane.weights, x);
    return sum;
  }
  static Simd::Vec to_float(Sum sum) {
    return Dot::to_float(sum.by_place[0] + (sum.by_place[1] >> 4) + (sum.by_place[2] >> 8));
  }
};

}  // namespace

DenseKernels dense_kernels() {
  static constexpr generic::IntegerTrunk<Dot, UnshiftedNibbleDot> trunk;
  static constexpr generic::FloatKernelsOn<Simd> floats;
  return {trunk, floats};
}

}  // namespace waste::kernels::avx2
WASTE_TARGET_END
