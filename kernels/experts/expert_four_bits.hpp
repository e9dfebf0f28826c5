#pragma once
// mxfp4 and int4 by shuffles, in runs of 32 columns that have one scale. The weights are exact in 16 bits, except that
// mxfp4's exponent 0 counts as a scale of 0 and 255 as infinity. Needs kernels/tuned_codec.hpp.

#include "kernels/experts/expert_tiles.hpp"

namespace waste::kernels::generic {

template <class Ints, ExpertEncoding encoding>
struct FourBitCodes {
  using Vec = typename Ints::Vec;
  static constexpr bool is_int4 = encoding == ExpertEncoding::int4;
  /// The value of one unit of expand()'s integers.
  static constexpr float unit = is_int4 ? 1.0F / 256 : 1.0F / 512;

  /// weights[i] is nibble i of each 16 bits of `codes`, looked up into the high byte.
  WASTE_INLINE static void expand(Vec codes, Vec (&weights)[4]) {
    const Vec values = Ints::splat_segment(is_int4 ? int4_values.data() : mxfp4_doubled.data());
    const Vec nibble = Ints::splat32(0x0F0F0F0FU);
    WASTE_UNROLL for (std::size_t i = 0; i < 2; ++i) {
      const Vec bytes =
          Ints::look_up(values, Ints::bit_and(i == 0 ? codes : Ints::template shift_right16<4>(codes), nibble));
      weights[i] = Ints::template shift_left16<8>(bytes);
      weights[i + 2] = Ints::bit_and(bytes, Ints::splat32(0xFF00FF00U));
    }
  }
};

/// A tile is one run of columns, so that each of its rows has one scale.
template <class Ints, ExpertEncoding encoding>
class FourBitDecoder final : public TileDecoder {
 public:
  explicit FourBitDecoder(const ExpertFormat& format) : format_(format) {}

  std::size_t books_bytes() const override { return 0; }
  void prepare_books(std::span<const float> /*codebooks*/, std::byte* /*books*/) const override {}
  void row_scales(const ExpertMatrix& /*w*/, std::size_t /*first_row*/, const std::byte* /*books*/,
                  std::span<float> out) const override {
    std::fill(out.begin(), out.end(), Codes::unit);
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
      Segment parts[Ints::segments];
      WASTE_UNROLL for (std::size_t s = 0; s < Ints::segments; ++s) {
        const std::size_t run = std::min(first + (4 * s + i) * stride, last);
        if constexpr (!Codes::is_int4) {
          tile.scales[row + 4 * s + i] = std::bit_cast<float>(std::to_integer<std::uint32_t>(w.scales[run]) << 23);
        }
        parts[s] = segment_at(w.codes + run * run_bytes);
      }
      codes[i] = Ints::join(parts);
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

/// Goes along a row in steps with a run in each lane, so that a vector of scales serves 32 weights a lane. The last
/// step of a row reaches back to be whole, and has inputs of zero for the runs that it repeats.
template <class Ints, ExpertEncoding encoding>
class FourBitMatvec final : public Matvec {
 public:
  explicit FourBitMatvec(const ExpertFormat& format) : format_(format) {}

  std::size_t books_bytes() const override { return 0; }
  void prepare_books(std::span<const float> /*codebooks*/, std::byte* /*books*/) const override {}
  std::size_t table_bytes(std::size_t cols) const override {
    return round_up(whole_units(cols / four_bit_run, lanes) * sizeof(Step), cache_line);
  }

  void build_table(const std::byte* /*books*/, std::span<const float> x, Share share, std::byte* table) const override {
    const std::size_t runs = x.size() / four_bit_run;
    const std::size_t steps = whole_units(runs, lanes);
    for (std::size_t index = share.first(steps), end = share.end(steps); index < end; ++index) {
      Step& step = reinterpret_cast<Step*>(table)[index];
      step = {};
      for (std::size_t run = index * lanes; run < std::min(runs, (index + 1) * lanes); ++run) {
        alignas(cache_line) std::array<std::uint32_t, chunk_cols> pairs;
        auto* packed = reinterpret_cast<std::byte*>(pairs.data());
        pack_input(x.subspan(run * four_bit_run, four_bit_run), packed);
        const std::size_t lane = run - first_run(index, runs);
        for (std::size_t pair = 0; pair < run_pairs; ++pair) step.pairs[pair][lane] = pairs[pair];
        step.scales[lane] = packed_input(four_bit_run).scale(packed, 0) * Codes::unit;
      }
    }
  }

  void multiply(const ExpertMatrix& w, RowRange range, const std::byte* /*books*/,
                std::span<const std::byte* const> tables, Rows y) const override {
    // A tile of tokens stays in the first-level cache for a block of rows, which the next tile finds in the second.
    const std::size_t tiles = whole_units(tables.size(), tile_tokens);
    for (std::size_t first = 0; first < range.count; first += block_rows) {
      const RowRange block{range.first + first, std::min(block_rows, range.count - first)};
      for (std::size_t tile = 0, t = 0; tile < tiles; ++tile) {
        const std::size_t tokens = (tables.size() + tile) / tiles;
        multiply_rows(w, block, tables.subspan(t, tokens), y.rows(t, tokens).columns(first, block.count));
        t += tokens;
      }
    }
  }

 private:
  using Codes = FourBitCodes<Ints, encoding>;
  using Floats = typename Ints::Floats;
  using Total = typename Floats::Vec;
  static constexpr std::size_t lanes = Ints::lanes;
  static constexpr std::size_t run_bytes = four_bit_run / 2;
  static constexpr std::size_t run_pairs = four_bit_run / 2;
  static constexpr std::size_t tile_tokens = 4;

  /// The input that one step meets.
  struct Step {
    std::uint32_t pairs[run_pairs][lanes];
    float scales[lanes];
  };

  struct Row {
    const std::byte* codes;
    const std::byte* scales;
    std::size_t runs;
  };

  static std::size_t first_run(std::size_t step, std::size_t runs) {
    return std::min(step * lanes, std::max(runs, lanes) - lanes);
  }

  /// The scales of a vector of runs.
  WASTE_INLINE Total load_scales(const std::byte* scales, std::size_t run) const {
    if constexpr (!Codes::is_int4) return Ints::powers_of_two(scales + run);
    const NumberType type = format_.scale_type;
    if (format_.group_cols != four_bit_run) return spread_scales(scales, run);
    if (type == NumberType::bf16) return Floats::load_bfloats(scales + 2 * run);
    return type == NumberType::f16 ? Floats::load_halves(scales + 2 * run) : Floats::load(scales + 4 * run);
  }

  /// Where a group is several runs, its scale goes to each lane from its first on.
  WASTE_INLINE Total spread_scales(const std::byte* scales, std::size_t run) const {
    const std::size_t group_runs = format_.group_cols / four_bit_run;
    const Total places = Floats::load(lane_numbers.data());
    std::size_t group = run / group_runs;
    Total spread = Floats::splat(load_number(format_.scale_type, scales, group));
    for (++group; group * group_runs < run + lanes; ++group) {
      const Total first = Floats::splat(static_cast<float>(static_cast<int>(group * group_runs - run)));
      spread = places < first ? spread : Floats::splat(load_number(format_.scale_type, scales, group));
    }
    return spread;
  }

  void multiply_rows(const ExpertMatrix& w, RowRange range, std::span<const std::byte* const> tables, Rows y) const {
    const std::size_t scale_bytes = format_.scale_bytes(1, w.cols);
    std::array<std::byte, lanes * run_bytes> padded_codes{};
    std::array<std::byte, lanes * sizeof(float)> padded_scales{};
    for (std::size_t r = 0; r < range.count; ++r) {
      Row row{w.codes + (range.first + r) * (w.cols / 2), w.scales + (range.first + r) * scale_bytes,
              w.cols / four_bit_run};
      prefetch(row.scales + stream_ahead_bytes / 4, scale_bytes);
      if (row.runs < lanes) {
        std::memcpy(padded_codes.data(), row.codes, row.runs * run_bytes);
        std::memcpy(padded_scales.data(), row.scales, scale_bytes);
        row = {padded_codes.data(), padded_scales.data(), lanes};
      }
      multiply_row<tile_tokens>(row, tables, &y[0][r], y.stride);
    }
  }

  /// For up to `tokens` tables.
  template <std::size_t tokens>
  void multiply_row(Row row, std::span<const std::byte* const> tables, float* y, std::size_t y_stride) const {
    if constexpr (tokens > 1) {
      if (tables.size() < tokens) return multiply_row<tokens - 1>(row, tables, y, y_stride);
    }
    Total totals[tokens] = {};
    for (std::size_t index = 0; index * lanes < row.runs; ++index) {
      const std::size_t run = first_run(index, row.runs);
      const Step* steps[tokens];
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) steps[t] = reinterpret_cast<const Step*>(tables[t]) + index;
      typename Ints::Sums sums[tokens] = {};
      add_step(row.codes + run * run_bytes, steps, sums);
      const Total scales = load_scales(row.scales, run);
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        totals[t] =
            Floats::fma(Ints::to_floats(Ints::total(sums[t])) * Floats::load(steps[t]->scales), scales, totals[t]);
      }
    }
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) y[t * y_stride] = Floats::sum(totals[t]);
  }

  template <std::size_t tokens>
  WASTE_INLINE static void add_step(const std::byte* runs, const Step* const (&steps)[tokens],
                                    typename Ints::Sums (&sums)[tokens]) {
    WASTE_UNROLL for (std::size_t i = 0; i < lanes * run_bytes; i += cache_line)
        prefetch(runs + stream_ahead_bytes + i, 1);
    typename Ints::Vec codes[4];
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
      Segment parts[Ints::segments];
      WASTE_UNROLL for (std::size_t s = 0; s < Ints::segments; ++s) {
        parts[s] = segment_at(runs + (4 * s + i) * run_bytes);
      }
      codes[i] = Ints::join(parts);
    }
    transpose_segments<Ints>(codes);
    WASTE_UNROLL for (std::size_t position = 0; position < 4; ++position) {
      typename Ints::Vec weights[4];
      Codes::expand(codes[position], weights);
      WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
        WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
          sums[t] = Ints::add_products(sums[t], weights[i], Ints::load(steps[t]->pairs[position * position_pairs + i]));
        }
      }
    }
  }

  ExpertFormat format_;
};

template <class Ints, ExpertEncoding encoding>
std::unique_ptr<ExpertCodec> make_four_bit_codec(const ExpertFormat& format) {
  return make_tuned_codec<FourBitMatvec<Ints, encoding>, FourBitDecoder<Ints, encoding>>(format, multiply_tile<Ints>);
}

}  // namespace waste::kernels::generic
