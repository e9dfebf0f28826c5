#pragma once

#include "kernels/simd/gemm.hpp"
#include "kernels/simd/memory.hpp"

namespace waste::kernels::generic {

/// Scores a long run of keys for the heads of one position. The queries are transposed so that each has a lane, and the
/// keys are read once, as they are stored. A key's products are single chains, so its score is the same in any run.
template <class Simd>
class IndexScores {
 public:
  IndexScores(ConstRows queries, std::byte* scratch)
      : width_(queries.width),
        padded_(round_up(queries.count, Simd::lanes)),
        buffers_(*reinterpret_cast<Buffers*>(scratch)) {
    if (padded_ != queries.count) std::fill_n(buffers_.queries, padded_ * width_, 0.0F);
    for (std::size_t q = 0; q < queries.count; ++q) {
      const Rows columns = query_panel(q - q % panel);
      for (std::size_t c = 0; c < width_; ++c) columns[c][q % panel] = queries[q][c];
    }
  }

  void sum(std::span<const float> weights, const KeysAndValues& keys, std::span<float> out) {
    std::fill(std::copy(weights.begin(), weights.end(), buffers_.by_head), buffers_.by_head + padded_, 0.0F);
    for (std::size_t first = 0; first < keys.count; first += height()) {
      const Rows products = multiply(keys, first, keys.count);
      for (std::size_t p = 0; p < products.count; ++p) {
        Vec total = Simd::zero();
        for (std::size_t q = 0; q < padded_; q += Simd::lanes) {
          const Vec positive = Simd::max(Simd::zero(), Simd::load(&products[p][q]));
          total = Simd::fma(positive, Simd::load(buffers_.by_head + q), total);
        }
        out[first + p] = Simd::sum(total);
      }
    }
  }

  void find_largest(const KeysAndValues& keys, Rows out) {
    const std::size_t size = keys.count / out.width;
    for (std::size_t block = 0; block < out.width; ++block) {
      std::fill_n(buffers_.by_head, padded_, -std::numeric_limits<float>::infinity());
      for (std::size_t first = block * size; first < (block + 1) * size; first += height()) {
        const Rows products = multiply(keys, first, (block + 1) * size);
        for (std::size_t q = 0; q < padded_; q += Simd::lanes) {
          Vec largest = Simd::load(buffers_.by_head + q);
          for (std::size_t p = 0; p < products.count; ++p) largest = Simd::max(largest, Simd::load(&products[p][q]));
          Simd::store(buffers_.by_head + q, largest);
        }
      }
      for (std::size_t q = 0; q < out.count; ++q) out[q][block] = buffers_.by_head[q];
    }
  }

 private:
  using Vec = typename Simd::Vec;

  static constexpr std::size_t panel = Gemm<Simd>::tile_width;
  static constexpr std::size_t most_heads = FloatKernels::most_index_heads;
  static constexpr std::size_t most_keys = Gemm<Simd>::tile_height(1);

  struct Buffers {
    float queries[most_heads * FloatKernels::widest_index_key];  ///< [panel][channel][query]
    float widened[most_keys * FloatKernels::widest_index_key];
    float products[most_keys * most_heads];
    float by_head[most_heads];
  };
  static_assert(sizeof(Buffers) <= FloatKernels::scratch_bytes);

  /// Keys at a time: one register tile, so that the prefetches come in bursts small enough not to stall.
  std::size_t height() const { return Gemm<Simd>::tile_height(padded_); }

  Rows query_panel(std::size_t first) const {
    const std::size_t width = std::min(panel, padded_ - first);
    return {buffers_.queries + first * width_, width_, width, width};
  }

  /// [key][query], for up to height() keys from `first`, and not beyond `end`.
  Rows multiply(const KeysAndValues& keys, std::size_t first, std::size_t end) {
    const Rows products{buffers_.products, std::min(height(), end - first), padded_, padded_};
    const std::byte* stored = keys.keys + first * keys.stride_bytes;
    prefetch(stored + stream_ahead_bytes, products.count * keys.stride_bytes);
    typename Gemm<Simd>::Left left{reinterpret_cast<const float*>(stored), keys.stride_bytes / sizeof(float), 1};
    if (keys.is_f16) {
      for (std::size_t p = 0; p < products.count; ++p) {
        widen_halves<Simd>(stored + p * keys.stride_bytes, width_, buffers_.widened + p * width_);
      }
      left = {buffers_.widened, width_, 1};
    }
    for (std::size_t q = 0; q < padded_; q += panel) {
      const Rows columns = query_panel(q);
      Gemm<Simd>::multiply(left, columns, products.columns(q, columns.width), false);
    }
    return products;
  }

  std::size_t width_;
  std::size_t padded_;  ///< the number of queries, in whole vectors
  Buffers& buffers_;
};

}  // namespace waste::kernels::generic
