#pragma once

#include "kernels/trunk/integer_layout.hpp"

namespace waste::kernels::generic {

/// One group of 64 rows with a lane per row, and the running totals of those rows. The weights stay in the first-level
/// cache while every token passes by; a token brings only 256 bytes, so the tokens may live in any cache.
///
/// Where `Dot` offers it, Winograd's inner product trades half the multiplications for additions:
///   w₀x₀ + w₁x₁ = (w₀ + x₁)(w₁ + x₀) − w₀w₁ − x₀x₁
/// The last two terms are summed once per row and once per token. Sums wrap around, so the result is the same integer.
template <class Dot>
struct IntegerPanel {
  using Simd = typename Dot::Simd;
  using Ints = typename Dot::Ints;
  static constexpr std::size_t rows = TrunkKernels::row_tile;
  static constexpr std::size_t vectors = Dot::matmul_vectors;
  static constexpr std::size_t strip_rows = vectors * Simd::lanes;
  static constexpr std::size_t steps = integer_group / Dot::lane_weights;
  static constexpr std::size_t max_tokens = 1020;
  static constexpr bool has_winograd = requires { Dot::winograd_tokens; };

  /// One group of some packed tokens.
  struct Tokens {
    const std::byte* activations;
    const std::byte* factors;
    std::size_t stride;
    std::size_t count;
  };

  Ints weights[rows / strip_rows][steps][vectors];
  Ints weight_pairs[rows / strip_rows][vectors];  ///< Σ w₀w₁
  float scales[rows];
  float totals[max_tokens][rows];

  /// Σ x₀x₁ of a packed group, which must have four readable bytes after it.
  static std::uint32_t activation_pairs(const std::byte* group) {
    typename Dot::Sum sum = Dot::sum_in_every_lane(0);
    for (std::size_t i = 0; i < 4 * steps; i += sizeof(Ints)) {
      sum = Dot::add_products(sum, Dot::load_operand(group + i), Dot::load_operand(group + i + 4));
    }
    std::uint32_t total = 0;
    WASTE_UNROLL for (std::size_t lane = 0; lane < Simd::lanes; lane += 2) total += sum[lane];
    return total;
  }

  /// Adds the products of the first `strips` strips of rows to their totals.
  [[gnu::noinline]] void multiply(const Tokens& x, std::size_t strips) {
    if constexpr (has_winograd) {
      if (x.count >= 4 * Dot::winograd_tokens && Dot::winograd_is_faster()) {
        for (std::size_t strip = 0; strip < strips; ++strip) sum_weight_pairs(strip);
        return tiles<Dot::winograd_tokens, true>(x, 0, strips);
      }
    }
    tiles<Dot::matmul_tokens, false>(x, 0, strips);
  }

 private:
  void sum_weight_pairs(std::size_t strip) {
    Ints sums[vectors] = {};
    for (std::size_t step = 0; step < steps; step += 2) {
      WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
        sums[v] = Dot::add_products(sums[v], weights[strip][step][v], weights[strip][step + 1][v]);
      }
    }
    WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) weight_pairs[strip][v] = sums[v];
  }

  template <std::size_t tokens, bool winograd>
  void tiles(const Tokens& x, std::size_t t, std::size_t strips) {
    for (; t + tokens <= x.count; t += tokens) {
      for (std::size_t next = t + tokens; next < t + 2 * tokens; ++next) {
        // After the last token come the first ones again, at the next group.
        const std::size_t offset = next < x.count ? next * x.stride : (next - x.count) * x.stride + packed_group_bytes;
        prefetch(x.activations + offset, packed_group_bytes);
        prefetch(x.factors + next * x.stride, sizeof(GroupFactors));
      }
      for (std::size_t strip = 0; strip < strips; ++strip) tile<tokens, winograd>(x, t, strip);
    }
    if constexpr (tokens > 1) tiles<std::bit_floor(tokens - 1), false>(x, t, strips);
  }

  template <std::size_t tokens, bool winograd>
  [[gnu::noinline]] void tile(const Tokens& x, std::size_t first, std::size_t strip) {
    const std::size_t stride = x.stride;
    const std::byte* activations = x.activations + first * stride;
    const GroupFactors* factors[tokens];
    typename Dot::Sum sums[tokens][vectors];
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      factors[t] = reinterpret_cast<const GroupFactors*>(x.factors + (first + t) * stride);
      WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) sums[t][v] = start<winograd>(*factors[t], strip, v);
    }
    for (std::size_t step = 0; step < steps; step += winograd ? 2 : 1) {
      Ints w[winograd ? 2 : 1][vectors];
      WASTE_UNROLL for (std::size_t i = 0; i < (winograd ? 2 : 1); ++i) {
        WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) w[i][v] = weights[strip][step + i][v];
      }
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        add_step<winograd>(w, activations + t * stride + 4 * step, sums[t]);
      }
    }
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      const auto token_scale = Simd::splat(factors[t]->scale);
      WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
        const std::size_t row = strip * strip_rows + v * Simd::lanes;
        float* total = &totals[first + t][row];
        const auto scale = token_scale * Simd::load(scales + row);
        Simd::store(total, Simd::fma(Dot::to_float(sums[t][v]), scale, Simd::load(total)));
      }
    }
  }

  template <bool winograd>
  WASTE_INLINE typename Dot::Sum start(const GroupFactors& factors, std::size_t strip, std::size_t v) const {
    if constexpr (winograd) {
      const auto token_terms = static_cast<std::int32_t>(factors.bias - factors.activation_pairs);
      return Dot::subtract(Dot::sum_in_every_lane(token_terms), weight_pairs[strip][v]);
    } else {
      return Dot::sum_in_every_lane(factors.bias);
    }
  }

  template <bool winograd>
  WASTE_INLINE static void add_step(const Ints (*w)[vectors], const std::byte* x, typename Dot::Sum (&sums)[vectors]) {
    const auto x0 = Dot::splat_operand(x);
    WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
      if constexpr (winograd) {
        const auto x1 = Dot::splat_operand(x + 4);
        sums[v] = Dot::add_products(sums[v], Dot::add_words(w[0][v], x1), Dot::add_words(w[1][v], x0));
      } else {
        sums[v] = Dot::add_products(sums[v], w[0][v], x0);
      }
    }
  }
};

}  // namespace waste::kernels::generic
