#pragma once

#include "kernels/generic/integer_layout.hpp"

namespace waste::kernels::generic {

/// A lane per row. One group of 64 rows is transposed and unpacked into a panel that stays in the first-level cache
/// while every token passes by; a token brings only 256 bytes to it, so the tokens may live in any cache.
template <class Dot, int bits>
class IntegerMatmul {
 public:
  using Layout = IntegerLayout<Dot, bits>;

  static void multiply(const TrunkMatrix& w, const std::byte* packed, Rows y, std::byte* scratch) {
    const std::size_t token_bytes = Layout::packed_bytes(w.row.groups());
    for (std::size_t t = 0; t < y.count; t += max_tokens) {
      const Rows tokens = y.rows(t, std::min(max_tokens, y.count - t));
      for (std::size_t r = 0; r < w.rows; r += panel_rows) {
        const std::size_t rows = std::min(panel_rows, w.rows - r);
        multiply_rows(w.slice(r, rows), packed + t * token_bytes, tokens.columns(r, rows),
                      *reinterpret_cast<Buffers*>(scratch));
      }
    }
  }

 private:
  using Simd = typename Dot::Simd;
  using Vec = typename Simd::Vec;
  using Ints = typename Dot::Ints;
  static constexpr std::size_t lanes = Simd::lanes;
  static constexpr std::size_t vectors = Dot::matmul_vectors;
  static constexpr std::size_t strip_rows = vectors * lanes;
  static constexpr std::size_t panel_rows = TrunkKernels::row_tile;
  static constexpr std::size_t steps = Layout::planes * Layout::plane_lanes;
  static constexpr std::size_t max_tokens = 1020;

  struct Buffers {
    Ints panel[panel_rows / strip_rows][steps][vectors];
    float scales[panel_rows];
    float totals[max_tokens][panel_rows];
  };
  static_assert(sizeof(Buffers) <= TrunkKernels::scratch_bytes);

  /// One group of some tokens.
  struct Tokens {
    const std::byte* activations;
    const std::byte* factors;
    std::size_t stride;
    std::size_t count;
  };

  static void multiply_rows(const TrunkMatrix& w, const std::byte* packed, Rows y, Buffers& buffers) {
    const std::size_t groups = w.row.groups();
    const std::size_t strips = (w.rows + strip_rows - 1) / strip_rows;
    std::memset(buffers.totals, 0, y.count * sizeof(buffers.totals[0]));
    for (std::size_t g = 0; g < groups; ++g) {
      for (std::size_t r = 0; r < strips * strip_rows; r += lanes) unpack(w, r, g, buffers);
      const Tokens x{packed + g * Layout::activation_bytes,
                     reinterpret_cast<const std::byte*>(Layout::factors(packed, groups) + g),
                     Layout::packed_bytes(groups), y.count};
      tiles<Dot::matmul_tokens>(x, 0, strips, buffers);
    }
    for (std::size_t t = 0; t < y.count; ++t) std::memcpy(y[t].data(), buffers.totals[t], w.rows * sizeof(float));
  }

  /// Group g of a vector of rows; the last row stands in for those beyond it.
  static void unpack(const TrunkMatrix& w, std::size_t first, std::size_t g, Buffers& buffers) {
    const std::size_t row_bytes = w.row.code_bytes();
    const std::size_t groups = w.row.groups();
    const std::byte* codes[lanes];
    std::byte halves[2 * lanes];
    for (std::size_t i = 0; i < lanes; ++i) {
      const std::size_t row = std::min(first + i, w.rows - 1);
      codes[i] = w.codes + row * row_bytes + g * Layout::code_bytes;
      std::memcpy(halves + 2 * i, w.scales + 2 * (row * groups + g), 2);
      prefetch(g + 1 < groups ? codes[i] + Layout::code_bytes : w.codes + (row + panel_rows) * row_bytes,
               Layout::code_bytes + cache_line);
    }
    auto& strip = buffers.panel[first / strip_rows];
    for (std::size_t part = 0; part < Layout::parts; ++part) {
      Ints square[lanes];
      WASTE_UNROLL for (std::size_t i = 0; i < lanes; ++i) square[i] = Dot::template load_codes<bits>(codes[i], part);
      transpose(square);
      WASTE_UNROLL for (std::size_t i = 0; i < lanes; ++i) {
        WASTE_UNROLL for (std::size_t p = 0; p < Layout::planes; ++p) {
          strip[Layout::lane_index(p, part) + i][first / lanes % vectors] = Dot::template plane<bits>(square[i], p);
        }
      }
    }
    Simd::store(buffers.scales + first, Simd::load_halves(halves));
  }

  WASTE_INLINE static void transpose(Ints (&square)[lanes]) {
    constexpr int rounds = std::countr_zero(lanes);
    WASTE_UNROLL for (int round = 0; round < rounds; ++round) {
      Ints zipped[lanes];
      WASTE_UNROLL for (std::size_t i = 0; i < lanes / 2; ++i) {
        Dot::zip(square[i], square[i + lanes / 2], zipped[2 * i], zipped[2 * i + 1]);
      }
      WASTE_UNROLL for (std::size_t i = 0; i < lanes; ++i) square[i] = zipped[i];
    }
  }

  template <std::size_t tokens>
  static void tiles(const Tokens& x, std::size_t t, std::size_t strips, Buffers& buffers) {
    for (; t + tokens <= x.count; t += tokens) {
      for (std::size_t next = t + tokens; next < t + 2 * tokens; ++next) {
        // After the last token come the first ones again, at the next group.
        const std::size_t offset =
            next < x.count ? next * x.stride : (next - x.count) * x.stride + Layout::activation_bytes;
        prefetch(x.activations + offset, Layout::activation_bytes);
        prefetch(x.factors + next * x.stride, sizeof(GroupFactors));
      }
      for (std::size_t strip = 0; strip < strips; ++strip) tile<tokens>(x, t, strip, buffers);
    }
    if constexpr (tokens > 1) tiles<std::bit_floor(tokens - 1)>(x, t, strips, buffers);
  }

  template <std::size_t tokens>
  [[gnu::noinline]] static void tile(const Tokens& x, std::size_t first, std::size_t strip, Buffers& buffers) {
    const std::size_t stride = x.stride;
    const std::byte* activations = x.activations + first * stride;
    const GroupFactors* factors[tokens];
    typename Dot::Sum sums[tokens][vectors];
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      factors[t] = reinterpret_cast<const GroupFactors*>(x.factors + (first + t) * stride);
      WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) sums[t][v] = Dot::sum_in_every_lane(factors[t]->bias);
    }
    for (std::size_t step = 0; step < steps; ++step) {
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        const auto operand = Dot::splat_operand(activations + t * stride + 4 * step);
        WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
          sums[t][v] = Dot::add_products(sums[t][v], buffers.panel[strip][step][v], operand);
        }
      }
    }
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      const Vec token_scale = Simd::splat(factors[t]->scale);
      WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
        const std::size_t row = strip * strip_rows + v * lanes;
        float* total = &buffers.totals[first + t][row];
        const Vec scale = token_scale * Simd::load(buffers.scales + row);
        Simd::store(total, Simd::fma(Dot::to_float(sums[t][v]), scale, Simd::load(total)));
      }
    }
  }
};

}  // namespace waste::kernels::generic
