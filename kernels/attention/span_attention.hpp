#pragma once

#include "kernels/simd/memory.hpp"
#include "kernels/simd/vector_math.hpp"

namespace waste::kernels::generic {

/// Attention for a few queries, which would leave most of Attention's lanes empty. Here the lanes run along a key or a
/// value, and in the softmax along the positions. Blocks of positions start at multiples of their size and every sum
/// has a fixed order, so that a query rounds the same in any company.
template <class Simd>
class SpanAttention {
 public:
  static void attend(ConstRows queries, const Visible& visible, std::span<const KeysAndValues> runs, float scale,
                     std::size_t span, Rows out, std::byte* scratch) {
    constexpr std::size_t size = FloatKernels::attention_span;
    for (std::size_t first = 0; first < queries.count; first += max_queries) {
      const std::size_t n = std::min(max_queries, queries.count - first);
      SpanAttention(queries.rows(first, n), {visible.ends.subspan(first, n), visible.window}, scale, out.rows(first, n),
                    scratch)
          .run(runs, {span * size, (span + 1) * size});
    }
  }

 private:
  using Vec = typename Simd::Vec;
  using Math = VectorMath<Simd>;
  using Range = PositionRange;

  static constexpr std::size_t lanes = Simd::lanes;
  static constexpr std::size_t max_width = 4096;
  static constexpr std::size_t max_queries = 64;
  static constexpr std::size_t block_size = 32;
  /// A register tile has this many queries, by four positions or by four vectors of values.
  static constexpr std::size_t tile_queries = Simd::registers == 16 ? 3 : 4;
  /// The prefetches that go with four loads.
  static constexpr std::size_t tile_lines = std::max<std::size_t>(1, 4 * sizeof(Vec) / cache_line);

  struct Buffers {
    float widened[block_size * max_width];  ///< the keys or the values of a block of an f16 cache
    float weights[max_queries][block_size];
    Vec totals[max_queries];        ///< of e^(score − largest), lane by lane
    float largest[max_queries];     ///< score so far
    float correction[max_queries];  ///< for the change in `largest`
    const float* rows[block_size];  ///< the block's keys or values
  };
  static_assert(sizeof(Buffers) <= FloatKernels::scratch_bytes);

  /// Walks through the next block in the order of its addresses, at a pace that spreads it over the work on this one.
  struct Lookahead {
    const std::byte* next;
    std::size_t pace_bytes;

    WASTE_INLINE void advance() {
      WASTE_UNROLL for (std::size_t i = 0; i < tile_lines; ++i, next += pace_bytes) prefetch(next, 1);
    }
  };

  SpanAttention(ConstRows queries, const Visible& visible, float scale, Rows out, std::byte* scratch)
      : queries_(queries),
        visible_(visible),
        scale_(scale),
        out_(out),
        value_width_(out.width - SoftmaxPart::floats),
        buffers_(*reinterpret_cast<Buffers*>(scratch)) {}

  void run(std::span<const KeysAndValues> runs, Range span) {
    for (std::size_t q = 0; q < out_.count; ++q) {
      std::fill_n(out_[q].data(), value_width_, 0.0F);
      buffers_.totals[q] = Simd::zero();
      buffers_.largest[q] = std::numeric_limits<float>::lowest();
    }
    const auto [earliest, latest] = std::minmax_element(visible_.ends.begin(), visible_.ends.end());
    const Range all = Range{positions_seen(*earliest, visible_.window).first, *latest}.within(span);
    for (std::size_t first = all.first / block_size * block_size; first < all.end; first += block_size) {
      const Range block = Range{first, first + block_size}.within(all);
      if (block.size() == 0) break;
      look_ahead(runs, block, all);
      add_block(runs, block);
    }
    for (std::size_t q = 0; q < out_.count; ++q)
      SoftmaxPart{buffers_.largest[q], Simd::sum(buffers_.totals[q])}.store(out_[q]);
  }

  void look_ahead(std::span<const KeysAndValues> runs, Range block, Range all) {
    ahead_ = {reinterpret_cast<const std::byte*>(&buffers_), 0};
    for (const KeysAndValues& cache : runs) {
      const Range now = positions_of(cache).within(block);
      const auto address = [&](std::size_t position) { return cache.keys + cache.offset_of(position); };
      if (cache.chosen != nullptr) {  // scattered entries have no order of addresses to walk
        for (std::size_t position = now.first; position < now.end; ++position) {
          prefetch(address(position), cache.stride_bytes);
        }
        continue;
      }
      if (now.size() > 0 && block.first == all.first) prefetch(address(now.first), now.size() * cache.stride_bytes);
      const Range next = positions_of(cache).within(Range{block.end, block.end + block_size}.within(all));
      if (next.size() == 0) continue;
      const std::size_t tiles = (out_.count + tile_queries - 1) / tile_queries;
      const std::size_t steps = tiles * block_size * (queries_.width + value_width_) / (4 * lanes) * tile_lines + 1;
      ahead_ = {address(next.first), (next.size() * cache.stride_bytes + steps - 1) / steps};
    }
  }

  /// The places in the block that query q sees.
  Range places_seen(std::size_t q, Range block) const {
    const Range seen = positions_seen(visible_.ends[q], visible_.window).within(block);
    const std::size_t start = block.first / block_size * block_size;
    return {seen.first - start, seen.end - start};
  }

  /// A hidden position is left out rather than given weight 0, since its values may not be finite.
  void add_block(std::span<const KeysAndValues> runs, Range block) {
    find_rows(runs, block, false);
    const std::size_t first = block.first % block_size / 4 * 4;
    for (std::size_t q = 0; q < out_.count; q += tile_queries) {
      score<tile_queries>(q, out_.count - q, {first, (block.end - 1) % block_size + 1});
    }
    for (std::size_t q = 0; q < out_.count; ++q) weigh(q, places_seen(q, block));
    find_rows(runs, block, true);
    for (std::size_t q = 0, alike = 0; q < out_.count; q += alike) {
      const Range places = places_seen(q, block);
      for (alike = 1; alike < tile_queries && q + alike < out_.count && places_seen(q + alike, block) == places;)
        ++alike;
      if (places.size() > 0) add_values<tile_queries>(q, alike, places);
    }
  }

  /// Places outside the block get the first query for a key, so that a tile may read them.
  void find_rows(std::span<const KeysAndValues> runs, Range block, bool values) {
    if (!values) std::fill_n(buffers_.rows, block_size, queries_.data);
    for (const KeysAndValues& cache : runs) {
      if (values && is_latent(cache, queries_.width, value_width_)) continue;
      const Range held = positions_of(cache).within(block);
      if (held.size() == 0) continue;
      const KeysAndValues run = cache;
      const std::byte* data = values ? run.values : run.keys;
      if (!run.is_f16) {
        for (std::size_t position = held.first; position < held.end; ++position)
          buffers_.rows[position % block_size] = reinterpret_cast<const float*>(data + run.offset_of(position));
        continue;
      }
      for (std::size_t position = held.first; position < held.end; ++position) {
        float* widened = buffers_.widened + position % block_size * std::max(queries_.width, value_width_);
        widen_halves<Simd>(data + run.offset_of(position), values ? value_width_ : queries_.width, widened);
        buffers_.rows[position % block_size] = widened;
      }
    }
  }

  /// For up to `queries` of the `count` queries from q on, four places at a time.
  template <std::size_t queries>
  void score(std::size_t q, std::size_t count, Range places) {
    if constexpr (queries > 1) {
      if (count < queries) return score<queries - 1>(q, count, places);
    }
    const ConstRows x = queries_.rows(q, queries);
    Lookahead ahead = ahead_;
    for (std::size_t place = places.first; place < places.end; place += 4) {
      const float* const* keys = buffers_.rows + place;
      Vec sums[queries][4] = {};
      std::size_t c = 0;
      for (; c + lanes <= x.width; c += lanes) {
        ahead.advance();
        add_scores<true>(x, keys, c, sums);
      }
      if (c < x.width) [[unlikely]]
        add_scores<false>(x, keys, c, sums);
      WASTE_UNROLL for (std::size_t i = 0; i < queries; ++i) store_sums(sums[i], &buffers_.weights[q + i][place]);
    }
    ahead_ = ahead;
  }

  template <bool whole, std::size_t queries>
  WASTE_INLINE static void add_scores(ConstRows x, const float* const* keys, std::size_t c, Vec (&sums)[queries][4]) {
    Vec inputs[queries];
    WASTE_UNROLL for (std::size_t i = 0; i < queries; ++i) inputs[i] = load_part<Simd, whole>(&x[i][c], x.width - c);
    WASTE_UNROLL for (std::size_t p = 0; p < 4; ++p) {
      const Vec key = Simd::in_register(load_part<Simd, whole>(keys[p] + c, x.width - c));
      WASTE_UNROLL for (std::size_t i = 0; i < queries; ++i) sums[i][p] = Simd::fma(key, inputs[i], sums[i][p]);
    }
  }

  /// Within each four lanes: the sums of a's two pairs of neighbours, then of b's.
  template <std::size_t... lane>
  WASTE_INLINE static Vec add_neighbours(Vec a, Vec b, std::index_sequence<lane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2 * lanes)...) +
           __builtin_shufflevector(a, b, (lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2 * lanes + 1)...);
  }

  /// out[p] = the sum of the lanes of v[p].
  WASTE_INLINE static void store_sums(const Vec (&v)[4], float* out) {
    using Quad = float __attribute__((vector_size(16)));
    constexpr auto all = std::make_index_sequence<lanes>();
    const Vec sums = add_neighbours(add_neighbours(v[0], v[1], all), add_neighbours(v[2], v[3], all), all);
    Quad total = __builtin_shufflevector(sums, sums, 0, 1, 2, 3);
    if constexpr (lanes >= 8) total += __builtin_shufflevector(sums, sums, 4, 5, 6, 7);
    if constexpr (lanes == 16)
      total += __builtin_shufflevector(sums, sums, 8, 9, 10, 11) + __builtin_shufflevector(sums, sums, 12, 13, 14, 15);
    std::memcpy(out, &total, sizeof total);
  }

  /// Turns a query's scores into weights, and moves its total to the new largest score.
  void weigh(std::size_t q, Range places) {
    if (places.size() == 0) return;
    float* weights = buffers_.weights[q];
    Vec scores[block_size / lanes];
    Vec maxima = Simd::splat(buffers_.largest[q]);
    WASTE_UNROLL for (std::size_t v = 0; v < block_size / lanes; ++v) {
      const Vec place = Simd::load(lane_numbers.data()) + static_cast<float>(v * lanes);
      const Vec hidden = Simd::splat(-std::numeric_limits<float>::infinity());
      const Vec causal =
          place < Simd::splat(static_cast<float>(places.end)) ? Simd::load(weights + v * lanes) * scale_ : hidden;
      scores[v] = place < Simd::splat(static_cast<float>(places.first)) ? hidden : causal;
      maxima = Simd::max(maxima, scores[v]);
    }
    const float largest = Simd::largest(maxima);
    const Vec correction = Math::exp(Simd::splat(buffers_.largest[q] - largest));
    Vec sum = Simd::zero();
    WASTE_UNROLL for (std::size_t v = 0; v < block_size / lanes; ++v) {
      const Vec weight = Math::exp(scores[v] - largest);
      Simd::store(weights + v * lanes, weight);
      sum += weight;
    }
    buffers_.totals[q] = Simd::fma(buffers_.totals[q], correction, sum);
    buffers_.largest[q] = largest;
    buffers_.correction[q] = correction[0];
  }

  template <std::size_t queries>
  void add_values(std::size_t q, std::size_t count, Range places) {
    if constexpr (queries > 1) {
      if (count < queries) return add_values<queries - 1>(q, count, places);
    }
    std::size_t c = 0;
    for (; c + 4 * lanes <= value_width_; c += 4 * lanes) add_strip<queries, 4, true>(q, c, places);
    for (std::size_t i = q; i < q + queries; ++i) add_last_columns(i, c, places);
  }

  [[gnu::noinline]] void add_last_columns(std::size_t q, std::size_t c, Range places) {
    for (; c + lanes <= value_width_; c += lanes) add_strip<1, 1, true>(q, c, places);
    if (c < value_width_) add_strip<1, 1, false>(q, c, places);
  }

  /// Rescales the sums of some columns from c on, and adds the block's values to them.
  template <std::size_t queries, std::size_t vectors, bool whole>
  WASTE_INLINE void add_strip(std::size_t q, std::size_t c, Range places) {
    const std::size_t left = value_width_ - c;
    const Rows out = out_.rows(q, queries);
    const float* const* rows = buffers_.rows;
    const float* weights = buffers_.weights[q];
    Lookahead ahead = ahead_;
    Vec sums[queries][vectors];
    WASTE_UNROLL for (std::size_t i = 0; i < queries; ++i) {
      WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
        sums[i][v] = load_part<Simd, whole>(&out[i][c + v * lanes], left) * buffers_.correction[q + i];
      }
    }
    for (std::size_t place = places.first; place < places.end; ++place) {
      if constexpr (vectors == 4) ahead.advance();
      Vec weight[queries];
      WASTE_UNROLL for (std::size_t i = 0; i < queries; ++i) weight[i] = Simd::splat(weights[i * block_size + place]);
      WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
        const Vec value = Simd::in_register(load_part<Simd, whole>(rows[place] + c + v * lanes, left));
        WASTE_UNROLL for (std::size_t i = 0; i < queries; ++i) sums[i][v] = Simd::fma(weight[i], value, sums[i][v]);
      }
    }
    WASTE_UNROLL for (std::size_t i = 0; i < queries; ++i) {
      WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v)
          store_part<Simd, whole>(&out[i][c + v * lanes], sums[i][v], left);
    }
    ahead_ = ahead;
  }

  ConstRows queries_;
  Visible visible_;
  float scale_;
  Rows out_;
  std::size_t value_width_;
  Buffers& buffers_;
  Lookahead ahead_{};
};

}  // namespace waste::kernels::generic
