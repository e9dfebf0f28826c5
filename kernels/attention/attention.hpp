#pragma once

#include "kernels/simd/gemm.hpp"
#include "kernels/simd/memory.hpp"
#include "kernels/simd/vector_math.hpp"

namespace waste::kernels::generic {

/// Attention with an online softmax over blocks of positions. The queries are transposed so that each has a lane:
/// the cache is then read as it is stored, and the softmax needs no sum across lanes. Blocks start at multiples of
/// their size, wherever a window starts, so that a query rounds the same in any company.
template <class Simd>
class Attention {
 public:
  static void attend(ConstRows queries, const Visible& visible, std::span<const KeysAndValues> runs, float scale,
                     Rows out, std::byte* scratch) {
    const std::size_t batch = queries.width * max_queries <= query_floats ? max_queries : max_queries / 2;
    for (std::size_t first = 0; first < queries.count; first += batch) {
      const std::size_t n = std::min(batch, queries.count - first);
      const Visible part{visible.ends.subspan(first, n), visible.window,
                         visible.sinks.empty() ? visible.sinks : visible.sinks.subspan(first, n)};
      Attention(queries.rows(first, n), part, out.rows(first, n), scratch).run(runs, scale);
    }
  }

 private:
  using Vec = typename Simd::Vec;
  using Math = VectorMath<Simd>;
  using Left = typename Gemm<Simd>::Left;

  static constexpr std::size_t max_width = 4096;
  static constexpr std::size_t max_queries = 64;
  static constexpr std::size_t max_positions = 96;
  static constexpr std::size_t panel = Gemm<Simd>::tile_width;
  static constexpr std::size_t query_floats = max_width * max_queries / 2;
  static constexpr std::size_t widened_floats = max_width * max_positions / 4;

  struct Buffers {
    float queries[query_floats];    ///< [panel][channel][query]
    float widened[widened_floats];  ///< a block of an f16 cache, or of chosen entries
    float weights[max_positions * max_queries];
    float first[max_queries];       ///< place in this block that a query sees
    float end[max_queries];         ///< of those places
    float largest[max_queries];     ///< score so far
    float total[max_queries];       ///< of e^(score − largest)
    float correction[max_queries];  ///< for the change in `largest`
  };
  static_assert(sizeof(Buffers) <= FloatKernels::scratch_bytes);

  Attention(ConstRows queries, const Visible& visible, Rows out, std::byte* scratch)
      : queries_(queries),
        visible_(visible),
        out_(out),
        padded_(round_up(queries.count, Simd::lanes)),
        buffers_(*reinterpret_cast<Buffers*>(scratch)) {}

  using Range = PositionRange;

  Range seen_from(std::size_t end) const { return positions_seen(end, visible_.window); }

  void run(std::span<const KeysAndValues> runs, float scale) {
    start(scale);
    const auto [earliest, latest] = std::minmax_element(visible_.ends.begin(), visible_.ends.end());
    const Range all{seen_from(*earliest).first, *latest};
    const bool wide = std::max(queries_.width, out_.width) * max_positions > widened_floats;
    const std::size_t size = wide ? max_positions / 4 : max_positions;
    for (std::size_t first = all.first / size * size; first < all.end; first += size) {
      const Range block = Range{first, first + size}.within(all);
      for (const KeysAndValues& cache : runs) score_run(cache, block);
      weigh(block, first > all.first);
      for (const KeysAndValues& cache : runs) add_run(cache, block);
    }
    for (std::size_t q = 0; q < out_.count; ++q) {
      if (visible_.ends[q] > 0) scale_output(q, 1 / buffers_.total[q]);
    }
  }

  void score_run(const KeysAndValues& cache, Range block) {
    const Range held = positions_of(cache).within(block);
    if (held.size() == 0) return;
    widen(cache, cache.keys, held, queries_.width, held.first - block.first);
    const ConstRows keys = as_floats(cache, cache.keys, held, queries_.width, held.first - block.first);
    score(keys, held.first - block.first);
  }

  void add_run(const KeysAndValues& cache, Range block) {
    const Range held = positions_of(cache).within(block);
    if (held.size() == 0) return;
    const std::size_t place = held.first - block.first;
    if (is_latent(cache, queries_.width, out_.width)) {
      return add_values(as_floats(cache, cache.keys, held, queries_.width, place).columns(0, out_.width), place);
    }
    widen(cache, cache.values, held, out_.width, place);
    add_values(as_floats(cache, cache.values, held, out_.width, place), place);
  }

  /// The queries from `first`, a multiple of `panel`, as columns.
  Rows query_panel(std::size_t first) const {
    const std::size_t width = std::min(panel, padded_ - first);
    return {buffers_.queries + first * queries_.width, queries_.width, width, width};
  }

  void start(float scale) {
    std::fill_n(buffers_.queries, padded_ * queries_.width, 0.0F);
    std::fill_n(buffers_.first, padded_, 0.0F);
    std::fill_n(buffers_.end, padded_, 0.0F);
    std::fill_n(buffers_.largest, padded_, std::numeric_limits<float>::lowest());
    std::fill_n(buffers_.total, padded_, 0.0F);
    std::copy(visible_.sinks.begin(), visible_.sinks.end(), buffers_.largest);
    std::fill_n(buffers_.total, visible_.sinks.size(), 1.0F);
    for (std::size_t q = 0; q < queries_.count; ++q) {
      const Rows columns = query_panel(q - q % panel);
      for (std::size_t d = 0; d < columns.count; ++d) columns[d][q % panel] = scale * queries_[q][d];
      std::fill_n(out_[q].data(), out_.width, 0.0F);
    }
  }

  static bool is_copied(const KeysAndValues& cache) { return cache.is_f16 || cache.chosen != nullptr; }

  void widen(const KeysAndValues& cache, const std::byte* data, Range held, std::size_t width, std::size_t place) {
    constexpr std::size_t entries_ahead = 2;
    for (std::size_t p = 0; is_copied(cache) && p < held.size(); ++p) {
      if (cache.chosen != nullptr && p + entries_ahead < held.size()) {
        prefetch(data + cache.offset_of(held.first + p + entries_ahead), width * (cache.is_f16 ? 2 : 4));
      }
      const std::byte* entry = data + cache.offset_of(held.first + p);
      float* copy = buffers_.widened + (place + p) * width;
      if (cache.is_f16) {
        widen_halves<Simd>(entry, width, copy);
      } else {
        std::memcpy(copy, entry, width * sizeof(float));
      }
    }
  }

  /// After widen() with the same arguments.
  ConstRows as_floats(const KeysAndValues& cache, const std::byte* data, Range held, std::size_t width,
                      std::size_t place) const {
    if (is_copied(cache)) return {buffers_.widened + place * width, held.size(), width, width};
    return {reinterpret_cast<const float*>(data + (held.first - cache.first) * cache.stride_bytes), held.size(), width,
            cache.stride_bytes / sizeof(float)};
  }

  void score(ConstRows keys, std::size_t place) {
    const Rows scores{buffers_.weights + place * padded_, keys.count, padded_, padded_};
    for (std::size_t first = 0; first < padded_; first += panel) {
      const Rows columns = query_panel(first);
      Gemm<Simd>::multiply({keys.data, keys.stride, 1}, columns, scores.columns(first, columns.width), false);
    }
  }

  /// Turns the block's scores into weights, and rescales what was summed before to the new largest score.
  void weigh(Range block, bool has_sums) {
    for (std::size_t q = 0; q < out_.count; ++q) {
      const Range seen = seen_from(visible_.ends[q]).within(block);
      buffers_.first[q] = static_cast<float>(seen.first - block.first);
      buffers_.end[q] = static_cast<float>(seen.end - block.first);
    }
    for (std::size_t q = 0; q < padded_; q += Simd::lanes) {
      weigh_lanes(q, {buffers_.weights + q, block.size(), 1, padded_});
    }
    for (std::size_t q = 0; has_sums && q < out_.count; ++q) {
      if (buffers_.correction[q] != 1) scale_output(q, buffers_.correction[q]);
    }
  }

  void weigh_lanes(std::size_t q, Rows scores) {
    const Vec hidden = Simd::splat(-std::numeric_limits<float>::infinity());
    const Vec before = Simd::load(buffers_.largest + q);
    const Vec first = Simd::load(buffers_.first + q);
    const Vec end = Simd::load(buffers_.end + q);
    Vec place = Simd::zero();
    Vec largest = before;
    for (std::size_t p = 0; p < scores.count; ++p, place += 1.0F) {
      const Vec causal = place < end ? Simd::load(scores[p].data()) : hidden;
      const Vec masked = place < first ? hidden : causal;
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

  /// A hidden position is left out rather than given weight 0, since its values may not be finite. What all the queries
  /// see is added for them together; each query still adds its positions in order.
  void add_values(ConstRows values, std::size_t place) {
    const Range held{place, place + values.count};
    const auto seen_by = [&](std::size_t q) {
      return Range{static_cast<std::size_t>(buffers_.first[q]), static_cast<std::size_t>(buffers_.end[q])};
    };
    const auto add = [&](Range places, std::size_t q, std::size_t queries) {
      if (places.size() == 0) return;
      Gemm<Simd>::multiply(Left{buffers_.weights, 1, padded_}.from_row(q).from_step(places.first),
                           values.rows(places.first - place, places.size()), out_.rows(q, queries), true);
    };
    const auto add_separately = [&](Range places) {
      for (std::size_t q = 0, alike = 0; places.size() > 0 && q < out_.count; q += alike) {
        for (alike = 1; q + alike < out_.count && visible_.ends[q + alike] == visible_.ends[q];) ++alike;
        add(seen_by(q).within(places), q, alike);
      }
    };
    Range shared = held;
    for (std::size_t q = 0; q < out_.count; ++q) shared = seen_by(q).within(shared);
    add_separately({held.first, shared.first});
    add(shared, 0, out_.count);
    add_separately({shared.end, held.end});
  }

  void scale_output(std::size_t q, float factor) {
    Math::map(out_[q], [factor](Vec x) { return x * factor; }, out_[q].data());
  }

  ConstRows queries_;
  Visible visible_;
  Rows out_;
  std::size_t padded_;  ///< the number of queries, in whole vectors
  Buffers& buffers_;
};

}  // namespace waste::kernels::generic
