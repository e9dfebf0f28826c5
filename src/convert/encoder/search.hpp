#pragma once
// The search for each vector's codebook entries: where an encoder spends its time.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/isa.hpp"

namespace waste::encoder {

inline constexpr std::size_t vec_dim = 8;
inline constexpr std::size_t max_stages = 16;
inline constexpr std::size_t min_entries = 16;
inline constexpr std::size_t max_entries = 256;
inline constexpr std::size_t max_beam = 32;

/// One vector of weights in memory, at any float's alignment. Clang lowers alignment only through a typedef.
// NOLINTNEXTLINE(modernize-use-using)
typedef float Vector __attribute__((vector_size(vec_dim * sizeof(float)), aligned(alignof(float)), may_alias));

inline Vector& vector_at(std::span<float> values, std::size_t index) {
  return *reinterpret_cast<Vector*>(&values[index * vec_dim]);
}

/// Codebooks in the form that the search reads.
struct SearchBooks {
  /// `codebooks` is [stage][entry][vec_dim], and `entry_count` is a power of two.
  SearchBooks(std::span<const float> codebooks, std::size_t entry_count);

  static constexpr std::size_t terms_per_entry = vec_dim + 1;

  std::size_t stages;
  std::size_t entries;
  std::vector<float> values;
  std::vector<float> terms;  ///< for each entry c: ‖c‖², then −2c
};

struct SearchJob {
  const SearchBooks& books;
  /// How many partial encodings of a vector are kept from stage to stage: 1, or an even number from 8 to max_beam.
  std::size_t beam;
  std::span<const float> vectors;
  std::span<std::uint8_t> indices;  ///< [vector][stage]
  std::span<float> residuals;       ///< each vector less its entries
};

/// Runs on the calling thread. A vector's result does not depend on the others, nor on `isa` if f16 holds the
/// codebooks exactly.
void search(const SearchJob& job, kernels::Isa isa);

void search_avx2(const SearchJob& job);
void search_avx512(const SearchJob& job);

}  // namespace waste::encoder
