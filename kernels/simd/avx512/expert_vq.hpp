#pragma once
// vq cells of two to four bytes, looked up by byte permutes with the tables in registers.
// Needs kernels/tuned_codec.hpp, and goes inside the AVX-512 region.

#include "kernels/experts/expert_tables.hpp"

namespace waste::kernels::avx512 {

/// A byte for each entry of a codebook: four registers, or one with 6-bit indices.
template <std::size_t index_bits>
struct BytePlane {
  static constexpr std::size_t bytes = std::size_t{1} << index_bits;
  __m512i quarters[bytes / Ints::bytes];

  WASTE_INLINE void load(const std::byte* plane) {
    WASTE_UNROLL for (std::size_t i = 0; i < bytes / Ints::bytes; ++i) quarters[i] =
        load_bytes(plane + i * Ints::bytes);
  }
  WASTE_INLINE __m512i look_up(__m512i indices) const {
    if constexpr (index_bits == 6) {
      return _mm512_permutexvar_epi8(indices, quarters[0]);
    } else {
      return _mm512_mask_blend_epi8(_mm512_movepi8_mask(indices),
                                    _mm512_permutex2var_epi8(quarters[0], indices, quarters[1]),
                                    _mm512_permutex2var_epi8(quarters[2], indices, quarters[3]));
    }
  }
};

/// Splits the 64 cells of a position into a vector of indices for each stage.
template <std::size_t stages, std::size_t index_bits>
class IndexReader {
 public:
  static constexpr std::size_t cell = stages * index_bits / 8;
  static_assert(cell >= 2 && cell <= 4);

  /// Byte i of a vector will be the index of row row_at(i).
  explicit IndexReader(std::size_t (*row_at)(std::size_t)) {
    for (std::size_t byte = 0; byte < cell; ++byte) {
      for (std::size_t i = 0; i < block_rows; ++i)
        sources_[byte][i] = static_cast<std::uint8_t>(row_at(i) * cell + byte);
    }
  }

  /// With 6-bit indices, the top two bits of each byte are left as they fall: the permute ignores them.
  WASTE_INLINE void read(const std::byte* cells, __m512i (&indices)[stages]) const {
    WASTE_UNROLL for (std::size_t byte = 0; byte < cell; ++byte) indices[byte] =
        gather(cells, load_bytes(sources_[byte]));
    if constexpr (index_bits == 6) {
      indices[3] = Ints::shift_right16<2>(indices[2]);
      indices[2] =
          Ints::select_bits(0x0F0F0F0FU, Ints::shift_right16<4>(indices[1]), Ints::shift_left16<4>(indices[2]));
      indices[1] =
          Ints::select_bits(0x03030303U, Ints::shift_right16<6>(indices[0]), Ints::shift_left16<2>(indices[1]));
    }
  }

 private:
  WASTE_INLINE static __m512i gather(const std::byte* cells, __m512i sources) {
    if constexpr (cell == 4) {
      BytePlane<8> plane;
      plane.load(cells);
      return plane.look_up(sources);
    } else {
      const __m512i near = _mm512_permutex2var_epi8(load_bytes(cells), sources, load_bytes(cells + 64));
      if constexpr (cell == 2) return near;
      return _mm512_mask_permutexvar_epi8(near, _mm512_movepi8_mask(sources), sources, load_bytes(cells + 128));
    }
  }

  alignas(64) std::uint8_t sources_[cell][block_rows];
};

template <std::size_t stages, std::size_t index_bits>
class PermuteMatvec final : public generic::TableMatvec<Ints> {
 public:
  explicit PermuteMatvec(const ExpertFormat& format) : TableMatvec(format), reader_(rows_in_order) {}

 private:
  using Plane = BytePlane<index_bits>;
  using Reader = IndexReader<stages, index_bits>;

  void add_piece(const Piece& piece) const override {
    ByteSums sums[2] = {};
    for (std::size_t position = 0; position < piece.positions; ++position) {
      const std::size_t at = position * block_rows * Reader::cell;
      prefetch(piece.ahead + at, block_rows * Reader::cell);
      __m512i indices[stages];
      reader_.read(piece.codes + at, indices);
      WASTE_UNROLL for (std::size_t i = 0; i < 2 * stages; ++i) {
        Plane plane;
        plane.load(piece.table + (position * 2 * stages + i) * Plane::bytes);
        sums[i / stages].add(plane.look_up(indices[i % stages]));
      }
    }
    add_sums(sums[0].by_row(), sums[1].by_row(), piece, piece.totals);
  }

  Reader reader_;
};

/// Takes one column of the codebooks at a time, as a low and a high plane for each stage, through a tile's positions.
template <std::size_t stages, std::size_t index_bits>
class PermuteDecoder final : public CellDecoder {
 public:
  explicit PermuteDecoder(const ExpertFormat& format)
      : CellDecoder(format, generic::widen_scales<Simd>), reader_(transposed_row) {}

  std::size_t books_bytes() const override { return BooksHeader::bytes + position_cols * column_bytes; }

  /// Stores [pair][half][stage][plane][entry].
  void prepare_books(std::span<const float> codebooks, std::byte* books) const override {
    alignas(float) std::array<std::byte, BooksHeader::bytes + stages * EntryBooks::book_bytes> by_entry;
    EntryBooks::prepare(format_, codebooks, by_entry.data());
    BooksHeader::set_unit(books, BooksHeader::unit(by_entry.data()));
    for (std::size_t stage = 0; stage < stages; ++stage) {
      const std::byte* source = &by_entry[BooksHeader::bytes + stage * EntryBooks::book_bytes];
      for (std::size_t entry = 0; entry < Plane::bytes; ++entry) {
        for (std::size_t i = 0; i < EntryBooks::entry_bytes; ++i) {
          books[BooksHeader::bytes + i / 2 * column_bytes + (2 * stage + i % 2) * Plane::bytes + entry] = *source++;
        }
      }
    }
  }

 private:
  using Plane = BytePlane<index_bits>;
  using Reader = IndexReader<stages, index_bits>;
  using Indices = __m512i[stages];
  static constexpr std::size_t column_bytes = 2 * stages * Plane::bytes;

  /// The first half of each pair waits in the tile for the second.
  template <std::size_t half>
  WASTE_INLINE static void decode_column(const Indices* indices, std::size_t positions, const std::byte* entries,
                                         std::size_t pair, WeightTile& tile) {
    Plane planes[2 * stages];
    WASTE_UNROLL for (std::size_t i = 0; i < 2 * stages; ++i) planes[i].load(
        entries + (2 * pair + half) * column_bytes + i * Plane::bytes);
    for (std::size_t position = 0; position < positions; ++position) {
      __m512i weights[2] = {};
      WASTE_UNROLL for (std::size_t stage = 0; stage < stages; ++stage) {
        const __m512i low = planes[2 * stage].look_up(indices[position][stage]);
        const __m512i high = planes[2 * stage + 1].look_up(indices[position][stage]);
        weights[0] = Ints::add16(weights[0], _mm512_unpacklo_epi8(low, high));
        weights[1] = Ints::add16(weights[1], _mm512_unpackhi_epi8(low, high));
      }
      WASTE_UNROLL for (std::size_t i = 0; i < 2; ++i) {
        std::uint32_t* out = &tile.pairs[position * position_pairs + pair][2 * i * Ints::lanes];
        if constexpr (half == 0) {
          store_bytes(out, weights[i]);
        } else {
          const __m512i first = load_bytes(out);
          store_bytes(out, Ints::zip_low16(first, weights[i]));
          store_bytes(out + Ints::lanes, Ints::zip_high16(first, weights[i]));
        }
      }
    }
  }

  void decode_cells(const std::byte* cells, const std::byte* entries, WeightTile& tile) const override {
    const std::size_t positions = tile.cols / position_cols;
    Indices indices[chunk_positions];
    for (std::size_t position = 0; position < positions; ++position) {
      reader_.read(cells + position * block_rows * Reader::cell, indices[position]);
    }
    for (std::size_t pair = 0; pair < position_pairs; ++pair) {
      constexpr std::size_t share_bytes = chunk_positions * block_rows * Reader::cell / position_pairs;
      prefetch(cells + stream_ahead_bytes + pair * share_bytes, share_bytes);
      decode_column<0>(indices, positions, entries, pair, tile);
      decode_column<1>(indices, positions, entries, pair, tile);
    }
  }

  Reader reader_;
};

}  // namespace waste::kernels::avx512
