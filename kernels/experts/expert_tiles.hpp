#pragma once
// The product of a decoded tile with many tokens, for every expert encoding. Needs kernels/tuned_codec.hpp.

namespace waste::kernels::generic {

/// Turns four vectors with a row in each segment (row 4s + i in segment s of v[i]) into four with a row in each lane.
template <class Ints>
WASTE_INLINE void transpose_segments(typename Ints::Vec (&v)[4]) {
  const auto low01 = Ints::zip_low32(v[0], v[1]);
  const auto high01 = Ints::zip_high32(v[0], v[1]);
  const auto low23 = Ints::zip_low32(v[2], v[3]);
  const auto high23 = Ints::zip_high32(v[2], v[3]);
  v[0] = Ints::zip_low64(low01, low23);
  v[1] = Ints::zip_high64(low01, low23);
  v[2] = Ints::zip_low64(high01, high23);
  v[3] = Ints::zip_high64(high01, high23);
}

/// A WidenScales.
template <class Floats>
void widen_scales(const std::byte* halves, std::size_t count, float unit, float* out) {
  std::size_t i = 0;
  for (; i + Floats::lanes <= count; i += Floats::lanes)
    Floats::store(out + i, Floats::load_halves(halves + 2 * i) * unit);
  for (; i < count; ++i) out[i] = load_half(halves, i) * unit;
}

/// totals += scale · values
template <class Floats>
WASTE_INLINE void add_to_totals(typename Floats::Vec values, float scale, float* totals) {
  Floats::store(totals, Floats::fma(values, Floats::splat(scale), Floats::load(totals)));
}

/// Multiplies Ints::tile_vectors vectors of rows, from `row` on, by `tokens` tokens, in registers.
template <class Ints, std::size_t tokens>
WASTE_INLINE void multiply_tile_rows(const WeightTile& tile, std::size_t row, const TileInputs& inputs, float* totals) {
  using Floats = typename Ints::Floats;
  constexpr std::size_t vectors = Ints::tile_vectors;
  const std::uint32_t* x[tokens];
  typename Ints::Sums sums[tokens][vectors];
  WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
    x[t] = reinterpret_cast<const std::uint32_t*>(inputs.packed[t] + inputs.pairs_offset);
    WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) sums[t][v] = typename Ints::Sums{};
  }
  std::size_t pair = 0;
  do {
    typename Ints::Vec weights[vectors];
    WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) weights[v] =
        Ints::load(&tile.pairs[pair][row + v * Ints::lanes]);
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      const auto input = Ints::splat32(x[t][pair]);
      WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) sums[t][v] =
          Ints::add_products(sums[t][v], weights[v], input);
    }
  } while (++pair < tile.cols / 2);
  const bool has_scales = tile.has_scales;
  WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
    const float scale = *reinterpret_cast<const float*>(inputs.packed[t] + inputs.scale_offset);
    WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
      const std::size_t at = row + v * Ints::lanes;
      auto products = Ints::to_floats(Ints::total(sums[t][v]));
      if (has_scales) products = products * Floats::load(&tile.scales[at]);
      add_to_totals<Floats>(products, scale, totals + t * block_rows + at);
    }
  }
}

/// Multiplies the tile by at most `tokens` tokens.
template <class Ints, std::size_t tokens>
void multiply_tile_group(const WeightTile& tile, const TileInputs& inputs, float* totals) {
  if constexpr (tokens > 1) {
    if (inputs.packed.size() < tokens) return multiply_tile_group<Ints, tokens - 1>(tile, inputs, totals);
  }
  // The inputs are more streams than the hardware follows.
  const std::size_t input_bytes = tile.cols * sizeof(std::int16_t);
  for (const std::byte* input : inputs.packed) prefetch(input + inputs.pairs_offset + input_bytes, input_bytes);
  for (std::size_t row = 0; row < block_rows; row += Ints::tile_vectors * Ints::lanes) {
    multiply_tile_rows<Ints, tokens>(tile, row, inputs, totals);
  }
}

/// A MultiplyTile.
template <class Ints>
void multiply_tile(const WeightTile& tile, const TileInputs& inputs, float* totals) {
  constexpr std::size_t most = Ints::tile_tokens;
  for (std::size_t first = 0; first < inputs.packed.size();) {
    // A group of one or two tokens waits for loads, so the last two groups share their tokens evenly.
    const std::size_t left = inputs.packed.size() - first;
    const std::size_t tokens = left > most && left < 2 * most ? left / 2 : std::min(left, most);
    multiply_tile_group<Ints, most>(tile,
                                    {inputs.packed.subspan(first, tokens), inputs.pairs_offset, inputs.scale_offset},
                                    totals + first * block_rows);
    first += tokens;
  }
}

}  // namespace waste::kernels::generic
