#pragma once
// mxfp4 and int4 by shuffles, in runs of 32 columns that have one scale. The weights are exact in 16 bits, except that
// mxfp4's exponent 0 counts as a scale of 0 and 255 as infinity. Needs kernels/tuned_codec.hpp.

#include "kernels/experts/expert_tiles.hpp"
#include "kernels/numbers/number_products.hpp"

namespace waste::kernels::generic {

template <class Ints, ExpertEncoding encoding>
struct FourBitCodes {
  using Vec = typename Ints::Vec;
  static constexpr bool is_int4 = encoding == ExpertEncoding::int4;
  /// The value of one unit of expand()'s integers.
  static constexpr float unit = is_int4 ? 1.0F / 256 : 1.0F / 512;

  /// weights[i] is nibble i of each 16 bits of `codes`. It is looked up into the high byte; the low byte gets code 0,
  /// which must therefore stand for 0.
  WASTE_INLINE static void expand(Vec codes, Vec (&weights)[4]) {
    if constexpr (is_int4) codes = codes ^ Ints::splat32(0x88888888U);
    const Vec values = Ints::splat_segment(is_int4 ? signed_nibbles.data() : mxfp4_doubled.data());
    const Vec third = Ints::splat32(0x0F000F00U);
    weights[0] = Ints::look_up(values, Ints::bit_and(Ints::template shift_left16<8>(codes), third));
    weights[1] = Ints::look_up(values, Ints::bit_and(Ints::template shift_left16<4>(codes), third));
    weights[2] = Ints::look_up(values, Ints::bit_and(codes, third));
    weights[3] = Ints::look_up(values, Ints::bit_and(Ints::template shift_right16<4>(codes), third));
  }
};

/// A tile is one run of columns, so that each of its rows has one scale.
template <class Ints, ExpertEncoding encoding>
class FourBitDecoder final : public TileDecoder {
 public:
  explicit FourBitDecoder(const ExpertFormat& format) : format_(format) {}

  std::size_t books_bytes() const override { return 0; }
  void prepare_books(std::span<const float> /*codebooks*/, std::byte* /*books*/) const override {}
  float row_scale(const ExpertMatrix& /*w*/, std::size_t /*row*/, const std::byte* /*books*/) const override {
    return Codes::unit;
  }

  void decode(const ExpertMatrix& w, std::size_t first_row, std::size_t col, const std::byte* /*books*/,
              WeightTile& tile) const override {
    tile.cols = four_bit_run;
    tile.has_scales = true;
    const std::size_t runs = w.cols / four_bit_run;
    const std::size_t run = col / four_bit_run;
    // Tiles go across rows, so each prefetches its share of the next block, in the order of memory.
    const std::size_t ahead = (first_row + block_rows) * runs + run * block_rows;
    prefetch(w.codes + ahead * run_bytes, block_rows * run_bytes);
    if constexpr (Codes::is_int4) {
      read_int4_scales(w, first_row, col, tile);
    } else {
      prefetch(w.scales + ahead, block_rows);
    }
    const std::size_t last = (w.rows - 1) * runs + run;
    for (std::size_t row = 0; row < block_rows; row += Ints::lanes) {
      decode_rows(w, (first_row + row) * runs + run, runs, last, row, tile);
    }
  }

 private:
  using Codes = FourBitCodes<Ints, encoding>;
  static constexpr std::size_t run_bytes = four_bit_run / 2;

  void read_int4_scales(ExpertMatrix w, std::size_t first_row, std::size_t col, WeightTile& tile) const {
    const NumberType type = format_.scale_type;
    const std::size_t groups = whole_units(w.cols, format_.group_cols);
    const std::size_t group = col / format_.group_cols;
    const std::size_t ahead = (first_row + block_rows) * groups + group * block_rows;
    prefetch(w.scales + ahead * number_bytes(type), block_rows * number_bytes(type));
    for (std::size_t row = 0; row < block_rows; ++row) {
      tile.scales[row] = load_number(type, w.scales, std::min(first_row + row, w.rows - 1) * groups + group);
    }
  }

  /// Decodes Ints::lanes runs, `stride` apart. Rows beyond the matrix repeat the `last` run.
  WASTE_INLINE static void decode_rows(ExpertMatrix w, std::size_t first, std::size_t stride, std::size_t last,
                                       std::size_t row, WeightTile& tile) {
    typename Ints::Vec codes[4];
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
      std::size_t offsets[Ints::segments];
      WASTE_UNROLL for (std::size_t s = 0; s < Ints::segments; ++s) {
        const std::size_t run = std::min(first + (4 * s + i) * stride, last);
        if constexpr (!Codes::is_int4) {
          tile.scales[row + 4 * s + i] = std::bit_cast<float>(std::to_integer<std::uint32_t>(w.scales[run]) << 23);
        }
        offsets[s] = run * run_bytes;
      }
      codes[i] = Ints::gather_segments(w.codes, offsets);
    }
    transpose_segments<Ints>(codes);
    WASTE_UNROLL for (std::size_t position = 0; position < 4; ++position) {
      typename Ints::Vec weights[4];
      Codes::expand(codes[position], weights);
      WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i)
          Ints::store(&tile.pairs[position * position_pairs + i][row], weights[i]);
    }
  }

  ExpertFormat format_;
};

/// Goes along a row, a vector of codes at a time.
template <class Ints, ExpertEncoding encoding>
class FourBitMatvec final : public Matvec {
 public:
  explicit FourBitMatvec(const ExpertFormat& format) : format_(format) {}

  std::size_t books_bytes() const override { return 0; }
  void prepare_books(std::span<const float> /*codebooks*/, std::byte* /*books*/) const override {}
  std::size_t table_bytes(std::size_t cols) const override {
    return round_up(whole_units(cols, step_cols) * sizeof(Step), cache_line);
  }

  void build_table(const std::byte* /*books*/, std::span<const float> x, std::byte* table) const override {
    std::memset(table, 0, table_bytes(x.size()));
    for (std::size_t col = 0; col < x.size(); col += four_bit_run) {
      const Chunked layout = packed_input(four_bit_run);
      alignas(cache_line) std::array<std::uint32_t, chunk_cols> pairs;
      auto* packed = reinterpret_cast<std::byte*>(pairs.data());
      pack_input(x.subspan(col, four_bit_run), packed);
      Step& step = reinterpret_cast<Step*>(table)[col / step_cols];
      for (std::size_t position = 0; position < 4; ++position) {
        const std::size_t lane = col % step_cols / position_cols + position;
        for (std::size_t i = 0; i < position_pairs; ++i) step.pairs[i][lane] = pairs[position * position_pairs + i];
        step.scales[lane] = layout.scale(packed, 0) * Codes::unit;
      }
    }
  }

  void multiply(const ExpertMatrix& w, RowRange range, const std::byte* /*books*/, const std::byte* table,
                std::span<float> y) const override {
    const auto* steps = reinterpret_cast<const Step*>(table);
    const std::size_t runs = w.cols / four_bit_run;
    const std::size_t row_scale_bytes = format_.scale_bytes(1, w.cols);
    [[maybe_unused]] std::array<float, Codes::is_int4 ? piece_runs + 4 : 1> widened{};
    for (std::size_t row = 0; row < range.count; ++row) {
      const std::byte* codes = w.codes + (range.first + row) * runs * run_bytes;
      const std::byte* scales = w.scales + (range.first + row) * row_scale_bytes;
      prefetch(scales + stream_ahead_bytes / 4, row_scale_bytes);
      auto sum = Floats::zero();
      if constexpr (Codes::is_int4) {
        for (std::size_t run = 0; run < runs; run += piece_runs) {
          const std::span piece(widened.data(), std::min(piece_runs, runs - run));
          widen_scales(scales, run, piece);
          sum = add_runs(sum, codes + run * run_bytes, piece.data(), piece.size(), steps + run / Ints::segments);
        }
      } else {
        sum = add_runs(sum, codes, scales, runs, steps);
      }
      y[row] = Floats::sum(sum);
    }
  }

 private:
  using Codes = FourBitCodes<Ints, encoding>;
  using Floats = typename Ints::Floats;
  using Sum = typename Floats::Vec;
  static constexpr std::size_t run_bytes = four_bit_run / 2;
  static constexpr std::size_t step_cols = Ints::segments * four_bit_run;
  /// Runs whose int4 scales are widened at a time.
  static constexpr std::size_t piece_runs = 256;

  /// The input that one vector of codes meets, a position to a lane.
  struct Step {
    std::uint32_t pairs[position_pairs][Ints::lanes];
    float scales[Ints::lanes];
  };

  /// The scale of each run of an int4 row, from `first_run` on.
  void widen_scales(const std::byte* scales, std::size_t first_run, std::span<float> out) const {
    const std::size_t group_runs = format_.group_cols / four_bit_run;
    if (group_runs == 1) {
      return NumberProducts<Floats>::expand({.type = format_.scale_type, .codes = scales}, 0, first_run, Rows::of(out));
    }
    for (std::size_t group = first_run / group_runs, run = 0; run < out.size(); ++group) {
      const float scale = load_number(format_.scale_type, scales, group);
      for (const std::size_t end = std::min(out.size(), (group + 1) * group_runs - first_run); run < end; ++run) {
        out[run] = scale;
      }
    }
  }

  /// Each segment's scale, in all its lanes. The second reads four scales, whatever the number of segments.
  WASTE_INLINE static Sum spread(const std::byte* exponents) { return Ints::powers_of_two(exponents); }
  WASTE_INLINE static Sum spread(const float* scales) {
    return reinterpret_cast<Sum>(Ints::look_up(Ints::splat_segment(scales), Ints::load(lane_per_segment.data())));
  }

  template <class Scale>
  WASTE_INLINE static Sum add_runs(Sum sum, const std::byte* codes, const Scale* scales, std::size_t runs,
                                   const Step* step) {
    for (; runs >= Ints::segments; runs -= Ints::segments, codes += Ints::bytes, scales += Ints::segments) {
      prefetch(codes + stream_ahead_bytes, Ints::bytes);
      sum = add_step(sum, codes, spread(scales), *step++);
    }
    if (runs == 0) return sum;
    std::array<std::byte, Ints::bytes> last_codes{};
    std::array<Scale, 4> last_scales{};
    std::memcpy(last_codes.data(), codes, runs * run_bytes);
    std::memcpy(last_scales.data(), scales, runs * sizeof(Scale));
    return add_step(sum, last_codes.data(), spread(last_scales.data()), *step);
  }

  WASTE_INLINE static Sum add_step(Sum sum, const std::byte* codes, Sum scales, const Step& step) {
    typename Ints::Vec weights[4];
    Codes::expand(Ints::load(codes), weights);
    typename Ints::Sums products{};
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) products =
        Ints::add_products(products, weights[i], Ints::load(step.pairs[i]));
    return Floats::fma(Ints::to_floats(Ints::total(products)) * Floats::load(step.scales), scales, sum);
  }

  ExpertFormat format_;
};

template <class Ints, ExpertEncoding encoding>
std::unique_ptr<ExpertCodec> make_four_bit_codec(const ExpertFormat& format) {
  return make_tuned_codec<FourBitMatvec<Ints, encoding>, FourBitDecoder<Ints, encoding>>(format, multiply_tile<Ints>);
}

}  // namespace waste::kernels::generic
