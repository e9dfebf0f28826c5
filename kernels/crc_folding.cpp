#include "kernels/crc_folding.hpp"

#ifdef WASTE_HAS_AVX2
#include <immintrin.h>

#include "kernels/simd/target.hpp"
#else
#include <cstdlib>
#endif

namespace waste::kernels {

#ifdef WASTE_HAS_AVX2
namespace {

/// x^power modulo the CRC's polynomial, bit-reflected and doubled, as a carry-less product of reflected values wants
/// it.
constexpr std::int64_t folding_factor(std::size_t power) {
  std::uint32_t remainder = 0x80000000;
  while (power-- > 0) remainder = (remainder >> 1) ^ ((remainder & 1) != 0 ? 0xEDB88320 : 0);
  return std::int64_t{remainder} << 1;
}

}  // namespace

bool can_fold_crc32() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq"); }

[[gnu::target("avx2,pclmul,vpclmulqdq")]] static FoldedBytes fold_256_bits(std::span<const std::byte> bytes,
                                                                           std::uint32_t state) {
  constexpr std::size_t stride = sizeof(FoldedBytes);
  constexpr std::size_t vectors = stride / sizeof(__m256i);
  constexpr std::int64_t low = folding_factor(8 * stride + 32);
  constexpr std::int64_t high = folding_factor(8 * stride - 32);
  const __m256i factors = _mm256_set_epi64x(high, low, high, low);

  __m256i sums[vectors];
  std::memcpy(sums, bytes.data(), stride);
  sums[0] ^= _mm256_set_epi64x(0, 0, 0, state);
  for (std::size_t at = stride; at < bytes.size(); at += stride) {
    prefetch(&bytes[at] + stream_ahead_bytes / 2, stride);
    WASTE_UNROLL
    for (std::size_t i = 0; i < vectors; ++i) {
      sums[i] = _mm256_clmulepi64_epi128(sums[i], factors, 0x00) ^ _mm256_clmulepi64_epi128(sums[i], factors, 0x11) ^
                _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&bytes[at]) + i);
    }
  }
  FoldedBytes folded;
  std::memcpy(folded.data(), sums, stride);
  return folded;
}

FoldedBytes fold_crc32(std::span<const std::byte> bytes, std::uint32_t state) { return fold_256_bits(bytes, state); }
#else
bool can_fold_crc32() { return false; }
FoldedBytes fold_crc32(std::span<const std::byte>, std::uint32_t) { std::abort(); }
#endif

}  // namespace waste::kernels
