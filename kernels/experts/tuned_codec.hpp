#pragma once
// What the tuned expert codecs share: a codec is a Matvec for generation, and a TileDecoder and the instruction
// set's MultiplyTile for prefill. The loops around them are here, as baseline code.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "kernels/experts/expert_codecs.hpp"
#include "kernels/experts/expert_layout.hpp"
#include "kernels/experts/fixed_point.hpp"
#include "kernels/simd/target.hpp"

namespace waste::kernels {

/// Prepared codebooks start with a line that holds the value of one unit of the integers computed from them.
struct BooksHeader {
  static constexpr std::size_t bytes = cache_line;
  static float unit(const std::byte* books) { return *reinterpret_cast<const float*>(books); }
  static void set_unit(std::byte* books, float unit) { *reinterpret_cast<float*>(books) = unit; }
};

/// A header, then lookup_books() as pairs, scaled so that any cell's weights have at most largest_fixed_norm.
struct EntryBooks {
  static constexpr std::size_t entry_bytes = position_cols * sizeof(std::int16_t);
  static constexpr std::size_t book_bytes = byte_entries * entry_bytes;

  static std::size_t bytes(const ExpertFormat& format) {
    return BooksHeader::bytes + lookup_count(format) * book_bytes;
  }
  static void prepare(const ExpertFormat& format, std::span<const float> codebooks, std::byte* books);
};

/// A half of a codec, with its own form of the codebooks. The calls mean what ExpertCodec's do.
class CodecPart {
 public:
  virtual ~CodecPart() = default;
  virtual std::size_t books_bytes() const = 0;
  virtual void prepare_books(std::span<const float> codebooks, std::byte* books) const = 0;
};

/// The tokens that share one pass of a Matvec.
inline constexpr std::size_t matvec_tokens = 8;

/// out[i] = unit · the i-th of `count` f16 scales.
using WidenScales = void (*)(const std::byte* halves, std::size_t count, float unit, float* out);

class Matvec : public CodecPart {
 public:
  virtual std::size_t table_bytes(std::size_t cols) const = 0;
  virtual void build_table(const std::byte* books, std::span<const float> x, Share share, std::byte* table) const = 0;
  /// For at most matvec_tokens tables.
  virtual void multiply(const ExpertMatrix& w, RowRange range, const std::byte* books,
                        std::span<const std::byte* const> tables, Rows y) const = 0;
  /// Whether matmul() gives this many tokens the same bits sooner. If ever so, a table is a packed input.
  virtual bool yields_to_matmul(std::size_t /*tokens*/) const { return false; }
};

inline std::size_t rows_in_order(std::size_t row) { return row; }

/// A Matvec of cells in blocks of 64 rows. A piece of codes comes into the first-level cache once for all the tokens.
/// Where the tables are large it takes a few blocks at a time through the columns, which share the loads of a chunk's.
class BlockMatvec : public Matvec {
 public:
  std::size_t table_bytes(std::size_t cols) const final { return Chunked(cols, table_chunk_bytes_).bytes(); }
  void multiply(const ExpertMatrix& w, RowRange range, const std::byte* books, std::span<const std::byte* const> tables,
                Rows y) const final;

 protected:
  /// One chunk of one block, for one token.
  struct Piece {
    const std::byte* codes;
    const std::byte* ahead;  ///< codes to prefetch, as many as are read
    std::size_t positions;
    const std::byte* books;
    const std::byte* table;
    float scale;
    float* totals;  ///< of the block's 64 rows
  };

  /// `place_of` gives each row of a block its place in the totals.
  BlockMatvec(const ExpertFormat& format, std::size_t table_chunk_bytes, std::size_t (*place_of)(std::size_t),
              WidenScales widen_scales);

  /// Adds the piece's products, times its scale, to its totals.
  virtual void add_piece(const Piece& piece) const = 0;
  /// The same for pieces with the same codes.
  virtual void add_pieces(std::span<const Piece> pieces) const;
  /// The same for consecutive pieces of one token: `run` is the first, with the positions of all, and each has its own
  /// of `scales`.
  virtual void add_run(const Piece& run, const float* scales) const;

  ExpertFormat format_;
  std::size_t table_chunk_bytes_;

 private:
  std::size_t piece_bytes_;  ///< of codes
  std::array<std::uint8_t, block_rows> places_{};
  WidenScales widen_scales_;
};

/// Up to a chunk of columns of 64 rows, decoded to 16 bits.
struct alignas(cache_line) WeightTile {
  std::array<std::array<std::uint32_t, block_rows>, chunk_cols / 2> pairs;  ///< [pair][row]
  std::array<float, block_rows> scales;  ///< of each row in this tile alone, if has_scales
  bool has_scales;
  std::size_t cols;
};

class TileDecoder : public CodecPart {
 public:
  /// Decodes the block that starts at `row`, from `col` on. The tile ends within the chunk of `col`.
  virtual void decode(const ExpertMatrix& w, std::size_t row, std::size_t col, const std::byte* books,
                      WeightTile& tile) const = 0;
  /// What the sum of each row's products is multiplied by.
  virtual void row_scales(const ExpertMatrix& w, std::size_t first_row, const std::byte* books,
                          std::span<float> out) const = 0;
};

/// A TileDecoder of cells in blocks of 64 rows.
class CellDecoder : public TileDecoder {
 public:
  void decode(const ExpertMatrix& w, std::size_t row, std::size_t col, const std::byte* books,
              WeightTile& tile) const final;
  void row_scales(const ExpertMatrix& w, std::size_t first_row, const std::byte* books,
                  std::span<float> out) const final;

 protected:
  CellDecoder(const ExpertFormat& format, WidenScales widen_scales) : format_(format), widen_scales_(widen_scales) {}
  /// Fills tile.cols columns from consecutive positions of a block. `entries` follow the header of the books.
  virtual void decode_cells(const std::byte* cells, const std::byte* entries, WeightTile& tile) const = 0;

  ExpertFormat format_;

 private:
  WidenScales widen_scales_;
};

/// The packed inputs of some tokens, and where in each a tile's columns and their scale are.
struct TileInputs {
  std::span<const std::byte* const> packed;
  std::size_t pairs_offset;
  std::size_t scale_offset;
};

/// totals[token][row] += tile[row] · input[token], with 64 totals a token.
using MultiplyTile = void (*)(const WeightTile& tile, const TileInputs& inputs, float* totals);

std::unique_ptr<ExpertCodec> make_tuned_codec(std::unique_ptr<Matvec> matvec, std::unique_ptr<TileDecoder> decoder,
                                              MultiplyTile multiply_tile);

template <class MatvecKind, class DecoderKind>
std::unique_ptr<ExpertCodec> make_tuned_codec(const ExpertFormat& format, MultiplyTile multiply_tile) {
  return make_tuned_codec(std::make_unique<MatvecKind>(format), std::make_unique<DecoderKind>(format), multiply_tile);
}

}  // namespace waste::kernels
