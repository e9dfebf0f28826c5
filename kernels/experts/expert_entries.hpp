#pragma once
// Decodes vq and nibble cells by adding their codebook entries, each a segment of eight 16-bit weights.
// Needs kernels/tuned_codec.hpp.

#include "kernels/experts/expert_tiles.hpp"

namespace waste::kernels::generic {

/// The offset in its book of the entry that bytes[at] names, of a multiple of Ints::lanes bytes. Loads are what bounds
/// these kernels, so neighbouring indices share the load of a word.
template <class Ints>
WASTE_INLINE std::size_t entry_offset(const std::byte* bytes, std::size_t at) {
  using Word = std::conditional_t<Ints::lanes % 8 == 0, std::uint64_t, std::uint32_t>;
  constexpr int shift = std::countr_zero(EntryBooks::entry_bytes);
  Word word = 0;
  std::memcpy(&word, bytes + at / sizeof word * sizeof word, sizeof word);
  return std::rotr(word, static_cast<int>(at % sizeof word) * 8 - shift) & Word{0xFF} << shift;
}

/// Reads the cells of one position of a block. `stages` is the number of one-byte indices, or 0 for any number.
/// offset() gives the entry for row `first + row`, where `first` is a multiple of Ints::lanes.
template <class Ints, std::size_t stages>
struct ByteCells {
  static constexpr std::size_t least_lookups = stages != 0 ? stages : 1;
  std::size_t any_stages;

  explicit ByteCells(const ExpertFormat& format) : any_stages(format.stages) {}
  std::size_t lookups() const { return stages != 0 ? stages : any_stages; }
  std::size_t bytes() const { return block_rows * lookups(); }
  std::size_t offset(const std::byte* cells, std::size_t first, std::size_t row, std::size_t lookup) const {
    if constexpr (stages != 0) return entry_offset<Ints>(cells + first * stages, row * stages + lookup);
    return std::to_integer<std::size_t>(cells[(first + row) * any_stages + lookup]) * EntryBooks::entry_bytes;
  }
};

template <class Ints>
struct SixBitCells {
  static constexpr std::size_t least_lookups = 4;

  explicit SixBitCells(const ExpertFormat& /*format*/) {}
  static std::size_t lookups() { return 4; }
  static std::size_t bytes() { return block_rows * 3; }
  static std::size_t offset(const std::byte* cells, std::size_t first, std::size_t row, std::size_t lookup) {
    return six_bit_index(cells + 3 * (first + row), lookup) * EntryBooks::entry_bytes;
  }
};

/// Unrolled for the first `least_planes`.
template <class Ints, std::size_t least_planes>
struct NibbleCells {
  static constexpr std::size_t least_lookups = least_planes;
  std::size_t planes;

  explicit NibbleCells(const ExpertFormat& format) : planes(lookup_count(format)) {}
  std::size_t lookups() const { return planes; }
  std::size_t bytes() const { return block_rows * planes; }
  static std::size_t offset(const std::byte* cells, std::size_t first, std::size_t row, std::size_t lookup) {
    return entry_offset<Ints>(cells + lookup * block_rows + first, row);
  }
};

template <class Ints>
struct EntrySums {
  using Vec = typename Ints::Vec;

  /// The weights of Ints::lanes rows from `row` on, in the order that transpose_segments() takes.
  template <class Cells>
  WASTE_INLINE static void decode(Cells reader, const std::byte* cells, std::size_t row, const std::byte* entries,
                                  Vec (&weights)[4]) {
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
      weights[i] = sum<Cells::least_lookups>(reader, cells, row, i, 0, entries);
    }
    for (std::size_t lookup = Cells::least_lookups; lookup < reader.lookups(); ++lookup) {
      WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
        weights[i] = Ints::add16(weights[i], sum<1>(reader, cells, row, i, lookup, entries));
      }
    }
  }

 private:
  /// Of `count` lookups from `first` on, for vector i. Entries are added before they are joined, since an addition
  /// loads its operand for nothing.
  template <std::size_t count, class Cells>
  WASTE_INLINE static Vec sum(Cells reader, const std::byte* cells, std::size_t row, std::size_t i, std::size_t first,
                              const std::byte* entries) {
    Segment sums[Ints::segments] = {};
    WASTE_UNROLL for (std::size_t s = 0; s < Ints::segments; ++s) {
      WASTE_UNROLL for (std::size_t n = 0; n < count; ++n) {
        const std::byte* book = entries + (first + n) * EntryBooks::book_bytes;
        sums[s] += segment_at(book + reader.offset(cells, row, 4 * s + i, first + n));
      }
    }
    return Ints::join(sums);
  }
};

template <class Ints, class Cells>
class EntryDecoder final : public CellDecoder {
 public:
  explicit EntryDecoder(const ExpertFormat& format) : CellDecoder(format, widen_scales<typename Ints::Floats>) {}

  std::size_t books_bytes() const override { return EntryBooks::bytes(format_); }
  void prepare_books(std::span<const float> codebooks, std::byte* books) const override {
    EntryBooks::prepare(format_, codebooks, books);
  }

 private:
  void decode_cells(const std::byte* cells, const std::byte* entries, WeightTile& tile) const override {
    const Cells reader(format_);
    const std::size_t pairs = tile.cols / 2;
    for (std::size_t pair = 0; pair < pairs; pair += position_pairs, cells += reader.bytes()) {
      prefetch(cells + stream_ahead_bytes, reader.bytes());
      for (std::size_t row = 0; row < block_rows; row += Ints::lanes) {
        typename Ints::Vec weights[4];
        EntrySums<Ints>::decode(reader, cells, row, entries, weights);
        transpose_segments<Ints>(weights);
        WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) Ints::store(&tile.pairs[pair + i][row], weights[i]);
      }
    }
  }
};

/// For codebooks too large to look products up in registers. Its table is the packed input, so costs next to nothing.
template <class Ints, class Cells>
class EntryMatvec final : public BlockMatvec {
 public:
  explicit EntryMatvec(const ExpertFormat& format)
      : BlockMatvec(format, packed_input(0).chunk_bytes, rows_in_order, widen_scales<typename Ints::Floats>) {}

  std::size_t books_bytes() const override { return EntryBooks::bytes(format_); }
  void prepare_books(std::span<const float> codebooks, std::byte* books) const override {
    EntryBooks::prepare(format_, codebooks, books);
  }
  void build_table(const std::byte* /*books*/, std::span<const float> x, Share share, std::byte* table) const override {
    if (share.index == 0) pack_input(x, table);
  }
  /// Both add up the same integers for each chunk, and scale them alike.
  bool yields_to_matmul(std::size_t tokens) const override { return tokens > 2; }

 private:
  void add_piece(const Piece& piece) const override { add<1>(&piece); }
  void add_pieces(std::span<const Piece> pieces) const override {
    pieces.size() == 2 ? add<2>(pieces.data()) : BlockMatvec::add_pieces(pieces);
  }

  template <std::size_t tokens>
  void add(const Piece* pieces) const {
    const Cells reader(format_);
    const Piece& piece = pieces[0];
    for (std::size_t row = 0; row < block_rows; row += Ints::lanes) {
      const std::size_t share_bytes = chunk_positions * reader.bytes() / block_rows;
      prefetch(piece.ahead + row * share_bytes, Ints::lanes * share_bytes);
      typename Ints::Sums sums[tokens][4] = {};
      typename Ints::Vec v[4];
      for (std::size_t position = 0; position < piece.positions; ++position) {
        EntrySums<Ints>::decode(reader, piece.codes + position * reader.bytes(), row, piece.books, v);
        WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
          const auto input = Ints::splat_segment(pieces[t].table + position * EntryBooks::entry_bytes);
          WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) sums[t][i] = Ints::add_products(sums[t][i], v[i], input);
        }
      }
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) v[i] = Ints::total(sums[t][i]);
        transpose_segments<Ints>(v);
        const auto products = Ints::add32(Ints::add32(v[0], v[1]), Ints::add32(v[2], v[3]));
        add_to_totals<typename Ints::Floats>(Ints::to_floats(products), pieces[t].scale, pieces[t].totals + row);
      }
    }
  }
};

template <class Ints, class Cells>
std::unique_ptr<ExpertCodec> make_entry_codec(const ExpertFormat& format) {
  return make_tuned_codec<EntryMatvec<Ints, Cells>, EntryDecoder<Ints, Cells>>(format, multiply_tile<Ints>);
}

}  // namespace waste::kernels::generic
