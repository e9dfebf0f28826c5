#pragma once

#include "kernels/simd/gemm.hpp"
#include "kernels/simd/memory.hpp"
#include "kernels/simd/vector_math.hpp"

namespace waste::kernels::generic {

/// Attention with an online softmax over blocks of positions. The queries are transposed so that each has a lane:
/// the cache is then read as it is stored, and the softmax needs no sum across lanes.
template <class Simd>
class Attention {
 public:
  static void attend(ConstRows queries, std::span<const std::uint32_t> visible, const KeysAndValues& cache, float scale,
                     Rows out, std::byte* scratch) {
    const std::size_t batch = queries.width * max_queries <= query_floats ? max_queries : max_queries / 2;
    for (std::size_t first = 0; first < queries.count; first += batch) {
      const std::size_t n = std::min(batch, queries.count - first);
      Attention(queries.rows(first, n), visible.subspan(first, n), out.rows(first, n), scratch).run(cache, scale);
    }
  }

 private:
  using Vec = typename Simd::Vec;
  using Math = VectorMath<Simd>;
  using Left = typename Gemm<Simd>::Left;

  static constexpr std::size_t max_width = 4096;
  static constexpr std::size_t max_queries = 64;
  static constexpr std::size_t few_queries = 8;
  static constexpr std::size_t max_positions = 96;
  static constexpr std::size_t panel = Gemm<Simd>::tile_width;
  static constexpr std::size_t query_floats = max_width * max_queries / 2;
  static constexpr std::size_t widened_floats = max_width * max_positions / 4;

  struct Buffers {
    float queries[query_floats];    ///< [panel][channel][query]
    float widened[widened_floats];  ///< a block of an f16 cache
    float weights[max_positions * max_queries];
    float visible[max_queries];     ///< positions of this block
    float largest[max_queries];     ///< score so far
    float total[max_queries];       ///< of e^(score − largest)
    float correction[max_queries];  ///< for the change in `largest`
  };
  static_assert(sizeof(Buffers) <= FloatKernels::scratch_bytes);

  Attention(ConstRows queries, std::span<const std::uint32_t> visible, Rows out, std::byte* scratch)
      : queries_(queries),
        visible_(visible),
        out_(out),
        padded_(round_up(queries.count, Simd::lanes)),
        buffers_(*reinterpret_cast<Buffers*>(scratch)) {}

  void run(const KeysAndValues& cache, float scale) {
    start(scale);
    const std::size_t end = *std::max_element(visible_.begin(), visible_.end());
    const bool wide = std::max(queries_.width, out_.width) * max_positions > widened_floats;
    const std::size_t block = wide ? max_positions / 4 : max_positions;
    // A few queries would wait for RAM, so they fetch a little of the next block with each tile of scores.
    const bool few = queries_.count <= few_queries;
    const std::size_t step = few ? Gemm<Simd>::tile_height(padded_) : block;
    for (std::size_t first = 0; first < end; first += block) {
      const std::size_t n = std::min(block, end - first);
      const ConstRows keys = read_block(cache, cache.keys, first, n, queries_.width);
      for (std::size_t p = 0; p < n; p += step) {
        if (few) fetch(cache, first + block + p, std::min(end, first + block + p + step));
        score(keys.rows(p, std::min(step, n - p)), p);
      }
      weigh(first, n);
      add_values(is_latent(cache) ? keys.columns(0, out_.width)
                                  : read_block(cache, cache.values, first, n, out_.width));
    }
    for (std::size_t q = 0; q < out_.count; ++q) {
      if (visible_[q] > 0) scale_output(q, 1 / buffers_.total[q]);
    }
  }

  /// Whether the values are the start of the keys.
  bool is_latent(const KeysAndValues& cache) const {
    return cache.values == cache.keys && out_.width <= queries_.width;
  }

  WASTE_INLINE void fetch(const KeysAndValues& cache, std::size_t first, std::size_t end) const {
    const std::size_t size = cache.is_f16 ? 2 : 4;
    for (std::size_t p = first; p < end; ++p) {
      prefetch(cache.keys + p * cache.stride_bytes, queries_.width * size);
      if (!is_latent(cache)) prefetch(cache.values + p * cache.stride_bytes, out_.width * size);
    }
  }

  /// The queries from `first`, a multiple of `panel`, as columns.
  Rows query_panel(std::size_t first) const {
    const std::size_t width = std::min(panel, padded_ - first);
    return {buffers_.queries + first * queries_.width, queries_.width, width, width};
  }

  void start(float scale) {
    std::fill_n(buffers_.queries, padded_ * queries_.width, 0.0F);
    std::fill_n(buffers_.visible, padded_, 0.0F);
    std::fill_n(buffers_.largest, padded_, std::numeric_limits<float>::lowest());
    std::fill_n(buffers_.total, padded_, 0.0F);
    for (std::size_t q = 0; q < queries_.count; ++q) {
      const Rows columns = query_panel(q - q % panel);
      for (std::size_t d = 0; d < columns.count; ++d) columns[d][q % panel] = scale * queries_[q][d];
      std::fill_n(out_[q].data(), out_.width, 0.0F);
    }
  }

  ConstRows read_block(const KeysAndValues& cache, const std::byte* data, std::size_t first, std::size_t count,
                       std::size_t width) {
    data += first * cache.stride_bytes;
    if (!cache.is_f16) return {reinterpret_cast<const float*>(data), count, width, cache.stride_bytes / sizeof(float)};
    for (std::size_t p = 0; p < count; ++p) {
      widen_halves<Simd>(data + p * cache.stride_bytes, width, buffers_.widened + p * width);
    }
    return {buffers_.widened, count, width, width};
  }

  void score(ConstRows keys, std::size_t place) {
    const Rows scores{buffers_.weights + place * padded_, keys.count, padded_, padded_};
    for (std::size_t first = 0; first < padded_; first += panel) {
      const Rows columns = query_panel(first);
      Gemm<Simd>::multiply({keys.data, keys.stride, 1}, columns, scores.columns(first, columns.width), false);
    }
  }

  /// Turns the block's scores into weights, and rescales what was summed before to the new largest score.
  void weigh(std::size_t first, std::size_t count) {
    for (std::size_t q = 0; q < out_.count; ++q) {
      buffers_.visible[q] = static_cast<float>(std::clamp<std::size_t>(visible_[q], first, first + count) - first);
    }
    for (std::size_t q = 0; q < padded_; q += Simd::lanes) weigh_lanes(q, {buffers_.weights + q, count, 1, padded_});
    for (std::size_t q = 0; q < out_.count; ++q) {
      if (first > 0 && buffers_.correction[q] != 1) scale_output(q, buffers_.correction[q]);
    }
  }

  void weigh_lanes(std::size_t q, Rows scores) {
    const Vec hidden = Simd::splat(-std::numeric_limits<float>::infinity());
    const Vec before = Simd::load(buffers_.largest + q);
    Vec remaining = Simd::load(buffers_.visible + q);
    Vec largest = before;
    for (std::size_t p = 0; p < scores.count; ++p, remaining -= 1.0F) {
      const Vec masked = remaining > 0.0F ? Simd::load(scores[p].data()) : hidden;
      Simd::store(scores[p].data(), masked);
      largest = Simd::max(largest, masked);
    }
    Vec sum = Simd::zero();
    for (std::size_t p = 0; p < scores.count; ++p) {
      const Vec weight = Math::exp(Simd::load(scores[p].data()) - largest);
      Simd::store(scores[p].data(), weight);
      sum += weight;
    }
    const Vec correction = Math::exp(before - largest);
    Simd::store(buffers_.correction + q, correction);
    Simd::store(buffers_.largest + q, largest);
    Simd::store(buffers_.total + q, Simd::fma(Simd::load(buffers_.total + q), correction, sum));
  }

  /// A hidden position is left out rather than given weight 0, since its values may not be finite.
  void add_values(ConstRows values) {
    const Left weights{buffers_.weights, 1, padded_};
    const float* visible = buffers_.visible;
    const auto shared = static_cast<std::size_t>(*std::min_element(visible, visible + out_.count));
    if (shared > 0) Gemm<Simd>::multiply(weights, values.rows(0, shared), out_, true);
    for (std::size_t q = 0, run = 0; q < out_.count; q += run) {
      for (run = 1; q + run < out_.count && visible[q + run] == visible[q];) ++run;
      const std::size_t more = static_cast<std::size_t>(visible[q]) - shared;
      if (more == 0) continue;
      Gemm<Simd>::multiply(weights.from_row(q).from_step(shared), values.rows(shared, more), out_.rows(q, run), true);
    }
  }

  void scale_output(std::size_t q, float factor) {
    Math::map(out_[q], [factor](Vec x) { return x * factor; }, out_[q].data());
  }

  ConstRows queries_;
  std::span<const std::uint32_t> visible_;
  Rows out_;
  std::size_t padded_;  ///< the number of queries, in whole vectors
  Buffers& buffers_;
};

}  // namespace waste::kernels::generic
