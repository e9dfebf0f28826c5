#pragma once
// nibble by permutes across a register. Needs kernels/tuned_codec.hpp, and goes inside the AVX-512 region.

#include "kernels/experts/expert_tables.hpp"

namespace waste::kernels::avx512 {

/// Takes four positions at a time. A register holds one byte of their products with a stage's entries, and a lane holds
/// their indices for one row, so that one byte dot product sums four lookups.
class NibbleMatvec final : public BlockMatvec {
 public:
  explicit NibbleMatvec(const ExpertFormat& format)
      : BlockMatvec(format, chunk_positions / span * format.stages * sizeof(StageTable), transposed_row,
                    generic::widen_scales<Simd>) {}

  std::size_t books_bytes() const override { return BooksHeader::bytes + format_.codebook_values() * sizeof(float); }

  /// Stores [stage][column][entry].
  void prepare_books(std::span<const float> codebooks, std::byte* books) const override {
    const float unit = largest_norm(codebooks) / largest_fixed_norm;
    BooksHeader::set_unit(books, unit);
    auto* values = reinterpret_cast<float*>(books + BooksHeader::bytes);
    for (std::size_t i = 0; i < codebooks.size(); ++i) {
      const std::size_t entry = i / position_cols % nibble_entries;
      values[i / stage_values * stage_values + i % position_cols * nibble_entries + entry] = codebooks[i] / unit;
    }
  }

  void build_table(const std::byte* books, std::span<const float> x, Share share, std::byte* table) const override {
    const Chunked layout(x.size(), table_chunk_bytes_);
    for (std::size_t chunk = share.first(layout.chunks), end = share.end(layout.chunks); chunk < end; ++chunk) {
      auto* tables = reinterpret_cast<StageTable*>(table + chunk * table_chunk_bytes_);
      const std::span<const float> values = chunk_of(x, chunk);
      const float norm = largest_norm(values);
      layout.scale(table, chunk) = norm;
      for (std::size_t col = 0; col < values.size(); col += span * position_cols, tables += format_.stages) {
        build_span(reinterpret_cast<const float*>(books + BooksHeader::bytes), values.subspan(col), 1 / norm, tables);
      }
    }
  }

 private:
  static constexpr std::size_t span = 4;
  static constexpr std::size_t stage_values = nibble_entries * position_cols;

  /// [position][entry], as generic::store_planes() writes them.
  struct StageTable {
    std::byte low[Ints::bytes];
    std::byte high[Ints::bytes];
  };

  /// Positions beyond `x` count as zero.
  void build_span(const float* books, std::span<const float> x, float factor, StageTable* tables) const {
    const __m512 front = Simd::load_first(x.data(), std::min(x.size(), Simd::lanes)) * factor;
    const __m512 back = x.size() > Simd::lanes
                            ? Simd::load_first(&x[Simd::lanes], std::min(x.size() - Simd::lanes, Simd::lanes)) * factor
                            : Simd::zero();
    const __m512i starts = _mm512_setr_epi32(0, 0, 0, 0, 8, 8, 8, 8, 16, 16, 16, 16, 24, 24, 24, 24);
    __m512 inputs[position_cols];
    WASTE_UNROLL for (std::uint32_t col = 0; col < position_cols; ++col) {
      inputs[col] = _mm512_permutex2var_ps(front, Ints::add32(starts, Ints::splat32(col)), back);
    }
    for (std::size_t stage = 0; stage < format_.stages; ++stage, books += stage_values) {
      __m512 quarters[4] = {};
      WASTE_UNROLL for (std::size_t i = 0; i < 4 * position_cols; ++i) {
        quarters[i % 4] =
            Simd::fma(_mm512_castsi512_ps(Ints::splat_segment(books + 4 * i)), inputs[i / 4], quarters[i % 4]);
      }
      generic::store_planes<Ints>(quarters, tables[stage].low, tables[stage].high);
    }
  }

  /// Gives each row a lane with its four bytes, in the order of transposed_row().
  WASTE_INLINE static void interleave(const std::byte* const (&planes)[span], std::size_t at, __m512i (&rows)[4]) {
    __m512i codes[span];
    WASTE_UNROLL for (std::size_t i = 0; i < span; ++i) codes[i] = load_bytes(planes[i] + at);
    const __m512i front[2] = {_mm512_unpacklo_epi8(codes[0], codes[1]), _mm512_unpackhi_epi8(codes[0], codes[1])};
    const __m512i back[2] = {_mm512_unpacklo_epi8(codes[2], codes[3]), _mm512_unpackhi_epi8(codes[2], codes[3])};
    WASTE_UNROLL for (std::size_t i = 0; i < 2; ++i) {
      rows[2 * i] = Ints::zip_low16(front[i], back[i]);
      rows[2 * i + 1] = Ints::zip_high16(front[i], back[i]);
    }
  }

  WASTE_INLINE static void add_stage(__m512i codes, const StageTable& table, Ints::Sums& low, Ints::Sums& high) {
    const __m512i indices = Ints::select_bits(0x0F0F0F0FU, codes, Ints::splat32(0x30201000U));
    low = Ints::add_bytes(low, _mm512_permutexvar_epi8(indices, load_bytes(table.low)));
    high = Ints::add_bytes(high, _mm512_permutexvar_epi8(indices, load_bytes(table.high)));
  }

  void add_piece(const Piece& piece) const override { NibbleMatvec::add_run(piece, &piece.scale); }

  void add_run(const Piece& run, const float* scales) const override {
    const std::size_t position_bytes = lookup_count(format_) * block_rows;
    const std::size_t positions = run.positions;
    const std::byte* codes = run.codes;
    const std::byte* ahead = run.ahead;
    const auto* table = reinterpret_cast<const StageTable*>(run.table);
    __m512 totals[4];
    WASTE_UNROLL for (std::size_t v = 0; v < 4; ++v) totals[v] = Simd::load(run.totals + v * Ints::lanes);
    for (std::size_t done = 0; done < positions;) {
      const std::size_t spans = whole_units(std::min(chunk_positions, positions - done), span);
      Ints::Sums low[4] = {};
      Ints::Sums high[4] = {};
      for (std::size_t left = spans; left > 0; --left, done += span, codes += span * position_bytes) {
        // Beyond the last position the tables hold zeros, and any codes will do.
        const std::byte* planes[span];
        WASTE_UNROLL for (std::size_t i = 0; i < span; ++i) {
          planes[i] = done + i < positions ? codes + i * position_bytes : codes;
        }
        for (std::size_t at = 0; at < position_bytes; at += block_rows, table += 2, ahead += span * block_rows) {
          prefetch_stream<span * block_rows>(ahead);
          __m512i rows[4];
          interleave(planes, at, rows);
          WASTE_UNROLL for (std::size_t v = 0; v < 4; ++v) {
            add_stage(rows[v], table[0], low[v], high[v]);
            add_stage(Ints::shift_right16<4>(rows[v]), table[1], low[v], high[v]);
          }
        }
      }
      const auto bias = static_cast<std::int32_t>(128 * spans * span * format_.stages);
      const __m512 scale = Simd::splat(*scales++);
      WASTE_UNROLL for (std::size_t v = 0; v < 4; ++v) {
        totals[v] = Simd::fma(Ints::to_floats(Ints::total(low[v] + (high[v] - bias) * 256)), scale, totals[v]);
      }
    }
    WASTE_UNROLL for (std::size_t v = 0; v < 4; ++v) Simd::store(run.totals + v * Ints::lanes, totals[v]);
  }
};

/// One pair of a stage's 16 entries fills a register, so a permute decodes it for 16 rows. So that the rounding errors
/// of many stages do not add up, the later, smaller ones are summed in a finer unit and then scaled by a 15-bit ratio.
class NibbleDecoder final : public CellDecoder {
 public:
  explicit NibbleDecoder(const ExpertFormat& format)
      : CellDecoder(format, generic::widen_scales<Simd>), coarse_planes_((lookup_count(format) + 1) / 3) {}

  std::size_t books_bytes() const override { return BooksHeader::bytes + sizeof(Books); }

  void prepare_books(std::span<const float> codebooks, std::byte* books) const override {
    constexpr std::size_t stage_values = nibble_entries * position_cols;
    const std::size_t coarse_stages = 2 * coarse_planes_;
    const float norm = largest_sum_norm(codebooks, format_.stages);
    const float fine_norm =
        largest_sum_norm(codebooks.subspan(coarse_stages * stage_values), format_.stages - coarse_stages);
    const float ratio = std::fmin(std::floor(fine_norm / norm * 0x1p15F) + 1, 0x1p15F - 1);
    BooksHeader::set_unit(books, norm / largest_fixed_norm);
    Books& out = *reinterpret_cast<Books*>(books + BooksHeader::bytes);
    out.ratios = static_cast<std::uint32_t>(ratio) * 0x00010001U;
    for (std::size_t stage = 0; stage < format_.stages; ++stage) {
      const float factor = largest_fixed_norm / norm * (stage < coarse_stages ? 1 : 0x1p15F / ratio);
      std::array<std::uint32_t, stage_values / 2> pairs{};
      round_to_pairs(codebooks.subspan(stage * stage_values, stage_values), factor, pairs.data());
      for (std::size_t i = 0; i < pairs.size(); ++i)
        out.pairs[stage][i % position_pairs][i / position_pairs] = pairs[i];
    }
  }

 private:
  static constexpr std::size_t most_stages = 16;
  static constexpr std::size_t vectors = block_rows / Ints::lanes;
  using Weights = Ints::Words[position_pairs * vectors];

  struct alignas(cache_line) Books {
    std::uint32_t pairs[most_stages][position_pairs][nibble_entries];
    std::uint32_t ratios;  ///< the fine unit over the coarse one, in both halves
  };

  WASTE_INLINE static void add_plane(const std::byte* cells, std::size_t plane, const Books& books, Weights& weights) {
    const std::byte* codes = cells + plane * block_rows;
    prefetch(codes + stream_ahead_bytes, block_rows);
    WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
      const __m512i first = _mm512_cvtepu8_epi32(Ints::load_segment(codes + v * Ints::lanes));
      const __m512i second = Ints::shift_right16<4>(first);
      WASTE_UNROLL for (std::size_t i = 0; i < position_pairs; ++i) {
        weights[i * vectors + v] += reinterpret_cast<Ints::Words>(
            Ints::add16(_mm512_permutexvar_epi32(first, load_bytes(books.pairs[2 * plane][i])),
                        _mm512_permutexvar_epi32(second, load_bytes(books.pairs[2 * plane + 1][i]))));
      }
    }
  }

  void decode_cells(const std::byte* cells, const std::byte* entries, WeightTile& tile) const override {
    const Books& books = *reinterpret_cast<const Books*>(entries);
    const std::size_t planes = lookup_count(format_);
    const std::size_t coarse = coarse_planes_;
    const std::size_t pairs = tile.cols / 2;
    for (std::size_t pair = 0; pair < pairs; pair += position_pairs, cells += planes * block_rows) {
      Weights weights = {};
      add_plane(cells, coarse, books, weights);
      for (std::size_t plane = coarse + 1; plane < planes; ++plane) add_plane(cells, plane, books, weights);
      WASTE_UNROLL for (std::size_t i = 0; i < position_pairs * vectors; ++i) {
        weights[i] = reinterpret_cast<Ints::Words>(
            _mm512_mulhrs_epi16(reinterpret_cast<__m512i>(weights[i]), Ints::splat32(books.ratios)));
      }
      for (std::size_t plane = 0; plane < coarse; ++plane) add_plane(cells, plane, books, weights);
      WASTE_UNROLL for (std::size_t i = 0; i < position_pairs * vectors; ++i) {
        store_bytes(&tile.pairs[pair + i / vectors][i % vectors * Ints::lanes], reinterpret_cast<__m512i>(weights[i]));
      }
    }
  }

  std::size_t coarse_planes_;
};

}  // namespace waste::kernels::avx512
