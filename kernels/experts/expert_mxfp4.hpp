#pragma once
// mxfp4 by shuffles. The weights are exact in 16 bits, except that exponent 0 counts as a scale of 0 and 255 as
// infinity. Needs kernels/tuned_codec.hpp.

#include "kernels/experts/expert_tiles.hpp"

namespace waste::kernels::generic {

template <class Ints>
struct Mxfp4Codes {
  using Vec = typename Ints::Vec;
  /// The value of one unit of expand()'s integers.
  static constexpr float unit = 1.0F / 512;

  /// weights[i] is nibble i of each 16 bits of `codes`. It is looked up into the high byte; the low byte gets code 0.
  WASTE_INLINE static void expand(Vec codes, Vec (&weights)[4]) {
    const Vec values = Ints::splat_segment(mxfp4_doubled.data());
    const Vec third = Ints::splat32(0x0F000F00U);
    weights[0] = Ints::look_up(values, Ints::bit_and(Ints::template shift_left16<8>(codes), third));
    weights[1] = Ints::look_up(values, Ints::bit_and(Ints::template shift_left16<4>(codes), third));
    weights[2] = Ints::look_up(values, Ints::bit_and(codes, third));
    weights[3] = Ints::look_up(values, Ints::bit_and(Ints::template shift_right16<4>(codes), third));
  }
};

/// A tile is one group of columns, so that each of its rows has one scale.
template <class Ints>
class Mxfp4Decoder final : public TileDecoder {
 public:
  std::size_t books_bytes() const override { return 0; }
  void prepare_books(std::span<const float> /*codebooks*/, std::byte* /*books*/) const override {}
  float row_scale(const ExpertMatrix& /*w*/, std::size_t /*row*/, const std::byte* /*books*/) const override {
    return Mxfp4Codes<Ints>::unit;
  }

  void decode(const ExpertMatrix& w, std::size_t first_row, std::size_t col, const std::byte* /*books*/,
              WeightTile& tile) const override {
    tile.cols = mxfp4_group;
    tile.has_scales = true;
    const std::size_t groups = w.cols / mxfp4_group;
    const std::size_t group = col / mxfp4_group;
    // Tiles go across rows, so each prefetches its share of the next block, in the order of memory.
    const std::size_t ahead = (first_row + block_rows) * groups + group * block_rows;
    prefetch(w.codes + ahead * group_bytes, block_rows * group_bytes);
    prefetch(w.scales + ahead, block_rows);
    const std::size_t last = (w.rows - 1) * groups + group;
    for (std::size_t row = 0; row < block_rows; row += Ints::lanes) {
      decode_rows(w, (first_row + row) * groups + group, groups, last, row, tile);
    }
  }

 private:
  static constexpr std::size_t group_bytes = mxfp4_group / 2;

  /// Decodes Ints::lanes groups, `stride` apart. Rows beyond the matrix repeat the `last` group.
  WASTE_INLINE static void decode_rows(ExpertMatrix w, std::size_t first, std::size_t stride, std::size_t last,
                                       std::size_t row, WeightTile& tile) {
    typename Ints::Vec codes[4];
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
      std::size_t offsets[Ints::segments];
      WASTE_UNROLL for (std::size_t s = 0; s < Ints::segments; ++s) {
        const std::size_t group = std::min(first + (4 * s + i) * stride, last);
        tile.scales[row + 4 * s + i] = std::bit_cast<float>(std::to_integer<std::uint32_t>(w.scales[group]) << 23);
        offsets[s] = group * group_bytes;
      }
      codes[i] = Ints::gather_segments(w.codes, offsets);
    }
    transpose_segments<Ints>(codes);
    WASTE_UNROLL for (std::size_t position = 0; position < 4; ++position) {
      typename Ints::Vec weights[4];
      Mxfp4Codes<Ints>::expand(codes[position], weights);
      WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i)
          Ints::store(&tile.pairs[position * position_pairs + i][row], weights[i]);
    }
  }
};

/// Goes along a row, a vector of codes at a time.
template <class Ints>
class Mxfp4Matvec final : public Matvec {
 public:
  std::size_t books_bytes() const override { return 0; }
  void prepare_books(std::span<const float> /*codebooks*/, std::byte* /*books*/) const override {}
  std::size_t table_bytes(std::size_t cols) const override {
    return round_up(whole_units(cols, step_cols) * sizeof(Step), cache_line);
  }

  void build_table(const std::byte* /*books*/, std::span<const float> x, std::byte* table) const override {
    std::memset(table, 0, table_bytes(x.size()));
    for (std::size_t col = 0; col < x.size(); col += mxfp4_group) {
      const Chunked layout = packed_input(mxfp4_group);
      alignas(cache_line) std::array<std::uint32_t, chunk_cols> pairs;
      auto* packed = reinterpret_cast<std::byte*>(pairs.data());
      pack_input(x.subspan(col, mxfp4_group), packed);
      Step& step = reinterpret_cast<Step*>(table)[col / step_cols];
      for (std::size_t position = 0; position < 4; ++position) {
        const std::size_t lane = col % step_cols / position_cols + position;
        for (std::size_t i = 0; i < position_pairs; ++i) step.pairs[i][lane] = pairs[position * position_pairs + i];
        step.scales[lane] = layout.scale(packed, 0) * Mxfp4Codes<Ints>::unit;
      }
    }
  }

  void multiply(const ExpertMatrix& w, RowRange range, const std::byte* /*books*/, const std::byte* table,
                std::span<float> y) const override {
    const auto* steps = reinterpret_cast<const Step*>(table);
    const std::size_t whole_steps = w.cols / step_cols;
    const std::size_t groups_left = w.cols % step_cols / mxfp4_group;
    const std::byte* codes = w.codes + range.first * (w.cols / 2);
    const std::byte* scales = w.scales + range.first * (w.cols / mxfp4_group);
    for (std::size_t row = 0; row < range.count; ++row) {
      auto sum = Floats::zero();
      prefetch(scales + stream_ahead_bytes / 4, w.cols / mxfp4_group);
      for (std::size_t step = 0; step < whole_steps; ++step, codes += Ints::bytes, scales += Ints::segments) {
        prefetch(codes + stream_ahead_bytes, Ints::bytes);
        sum = add_step(sum, codes, scales, steps[step]);
      }
      if (groups_left != 0) {
        std::array<std::byte, Ints::bytes> last_codes{};
        std::array<std::byte, Ints::segments> last_scales{};
        std::memcpy(last_codes.data(), codes, groups_left * mxfp4_group / 2);
        std::memcpy(last_scales.data(), scales, groups_left);
        sum = add_step(sum, last_codes.data(), last_scales.data(), steps[whole_steps]);
        codes += groups_left * mxfp4_group / 2;
        scales += groups_left;
      }
      y[row] = Floats::sum(sum);
    }
  }

 private:
  using Floats = typename Ints::Floats;
  static constexpr std::size_t step_cols = Ints::segments * mxfp4_group;

  /// The input that one vector of codes meets, a position to a lane.
  struct Step {
    std::uint32_t pairs[position_pairs][Ints::lanes];
    float scales[Ints::lanes];
  };

  WASTE_INLINE static typename Floats::Vec add_step(typename Floats::Vec sum, const std::byte* codes,
                                                    const std::byte* scales, const Step& step) {
    typename Ints::Vec weights[4];
    Mxfp4Codes<Ints>::expand(Ints::load(codes), weights);
    typename Ints::Sums products{};
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) products =
        Ints::add_products(products, weights[i], Ints::load(step.pairs[i]));
    return Floats::fma(Ints::to_floats(Ints::total(products)) * Floats::load(step.scales), Ints::powers_of_two(scales),
                       sum);
  }
};

template <class Ints>
std::unique_ptr<ExpertCodec> make_mxfp4_codec() {
  return make_tuned_codec(std::make_unique<Mxfp4Matvec<Ints>>(), std::make_unique<Mxfp4Decoder<Ints>>(),
                          multiply_tile<Ints>);
}

}  // namespace waste::kernels::generic
