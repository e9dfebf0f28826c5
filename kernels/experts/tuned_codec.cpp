#include "kernels/experts/tuned_codec.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace waste::kernels {
namespace {

class TunedCodec final : public ExpertCodec {
 public:
  TunedCodec(std::unique_ptr<Matvec> matvec, std::unique_ptr<TileDecoder> decoder, MultiplyTile multiply_tile)
      : matvec_(std::move(matvec)), decoder_(std::move(decoder)), multiply_tile_(multiply_tile) {}

  std::size_t books_bytes() const override { return matvec_->books_bytes() + decoder_->books_bytes(); }
  void prepare_books(std::span<const float> codebooks, std::byte* books) const override {
    matvec_->prepare_books(codebooks, books);
    decoder_->prepare_books(codebooks, books + matvec_->books_bytes());
  }

  std::size_t table_bytes(std::size_t cols) const override { return matvec_->table_bytes(cols); }
  void build_table_share(const std::byte* books, std::span<const float> x, Share share,
                         std::byte* table) const override {
    matvec_->build_table(books, x, share, table);
  }
  void matvec(const ExpertMatrix& w, RowRange range, const std::byte* books, std::span<const std::byte* const> tables,
              Rows y, std::byte* scratch) const override {
    if (matvec_->yields_to_matmul(tables.size())) return matmul(w, range, books, tables, y, scratch);
    for (std::size_t first = 0; first < tables.size(); first += matvec_tokens) {
      const std::size_t tokens = std::min(matvec_tokens, tables.size() - first);
      matvec_->multiply(w, range, books, tables.subspan(first, tokens), y.rows(first, tokens));
    }
  }

  std::size_t packed_bytes(std::size_t cols) const override { return packed_input(cols).bytes(); }
  void pack(std::span<const float> x, std::byte* packed) const override { pack_input(x, packed); }
  void matmul(const ExpertMatrix& w, RowRange range, const std::byte* books, std::span<const std::byte* const> packed,
              Rows y, std::byte* scratch) const override {
    const std::size_t passes = whole_units(packed.size(), pass_tokens);
    for (std::size_t pass = 0; pass < passes; ++pass) {
      const std::size_t first = pass * packed.size() / passes;
      const std::size_t tokens = (pass + 1) * packed.size() / passes - first;
      for (std::size_t row = 0; row < range.count; row += block_rows) {
        multiply_block(w, range.first + row, books + matvec_->books_bytes(), packed.subspan(first, tokens),
                       y.rows(first, tokens).columns(row, std::min(block_rows, range.count - row)),
                       *reinterpret_cast<Workspace*>(scratch));
      }
    }
  }

 private:
  /// Few enough for their inputs to stay in the second-level cache, and enough for decoding to cost little.
  static constexpr std::size_t pass_tokens = 96;

  struct Workspace {
    WeightTile tile;
    std::array<float, pass_tokens * block_rows> totals;
  };
  static_assert(sizeof(Workspace) <= scratch_bytes);

  void multiply_block(const ExpertMatrix& w, std::size_t first_row, const std::byte* books,
                      std::span<const std::byte* const> packed, Rows y, Workspace& work) const {
    const Chunked layout = packed_input(w.cols);
    std::fill_n(work.totals.begin(), y.count * block_rows, 0.0F);
    for (std::size_t col = 0; col < w.cols; col += work.tile.cols) {
      decoder_->decode(w, first_row, col, books, work.tile);
      multiply_tile_(work.tile, {packed, col * sizeof(std::int16_t), layout.scale_offset(col / chunk_cols)},
                     work.totals.data());
    }
    std::array<float, block_rows> scales{};
    decoder_->row_scales(w, first_row, books, std::span(scales).first(y.width));
    for (std::size_t token = 0; token < y.count; ++token) {
      float* totals = &work.totals[token * block_rows];
      for (std::size_t row = 0; row < block_rows; ++row) totals[row] *= scales[row];
      std::copy_n(totals, y.width, y[token].data());
    }
  }

  std::unique_ptr<Matvec> matvec_;
  std::unique_ptr<TileDecoder> decoder_;
  MultiplyTile multiply_tile_;
};

}  // namespace

void EntryBooks::prepare(const ExpertFormat& format, std::span<const float> codebooks, std::byte* books) {
  const std::vector<float> entries = lookup_books(format, codebooks);
  const float unit = largest_sum_norm(entries, lookup_count(format)) / largest_fixed_norm;
  BooksHeader::set_unit(books, unit);
  round_to_pairs(entries, 1 / unit, reinterpret_cast<std::uint32_t*>(books + BooksHeader::bytes));
}

BlockMatvec::BlockMatvec(const ExpertFormat& format, std::size_t table_chunk_bytes,
                         std::size_t (*place_of)(std::size_t), WidenScales widen_scales)
    : format_(format),
      table_chunk_bytes_(table_chunk_bytes),
      piece_bytes_(chunk_positions * CellLayout(format, chunk_cols).position_stride),
      widen_scales_(widen_scales) {
  for (std::size_t row = 0; row < block_rows; ++row) places_[row] = static_cast<std::uint8_t>(place_of(row));
}

void BlockMatvec::multiply(const ExpertMatrix& w, RowRange range, const std::byte* books,
                           std::span<const std::byte* const> tables, Rows y) const {
  constexpr std::size_t most_rows = 4 * block_rows;
  const CellLayout cells(format_, w.cols);
  const Chunked layout(w.cols, table_chunk_bytes_);
  const std::size_t positions = w.cols / position_cols;
  // RAM is fastest read in order, a block at a time. That pays unless the tables outweigh the codes or the cache.
  constexpr std::size_t cached_table_bytes = std::size_t{192} << 10;
  const bool in_order = table_chunk_bytes_ <= piece_bytes_ && tables.size() * layout.bytes() <= cached_table_bytes;
  const std::size_t group_rows = in_order ? block_rows : most_rows;
  const bool in_one_run = in_order && tables.size() == 1;
  const std::size_t step_positions = in_one_run ? positions : chunk_positions;
  alignas(cache_line) float totals[matvec_tokens][most_rows];
  alignas(cache_line) float scales[most_rows];
  std::array<Piece, matvec_tokens> pieces{};
  for (std::size_t first = 0; first < range.count; first += group_rows) {
    const std::size_t rows = std::min(group_rows, range.count - first);
    const std::size_t blocks = whole_units(rows, block_rows);
    const std::byte* group = w.codes + cells.offset(range.first + first, 0);
    const std::byte* halves = w.scales + 2 * (range.first + first);
    prefetch(halves, 4 * rows);
    for (std::size_t t = 0; t < tables.size(); ++t) std::fill_n(totals[t], blocks * block_rows, 0.0F);
    for (std::size_t chunk = 0; chunk * step_positions < positions; ++chunk) {
      // In a group, each block prefetches its next piece, and at its end the start of its counterpart in the next
      // group.
      std::size_t next = chunk + 1 < layout.chunks ? (chunk + 1) * piece_bytes_ : blocks * cells.block_stride;
      if (in_order) next = chunk * piece_bytes_ + stream_ahead_bytes * 3 / 4;
      for (std::size_t block = 0; block < blocks; ++block) {
        const std::byte* codes = group + block * cells.block_stride;
        for (std::size_t t = 0; t < tables.size(); ++t) {
          pieces[t] = {.codes = codes + chunk * piece_bytes_,
                       .ahead = codes + next,
                       .positions = std::min(step_positions, positions - chunk * step_positions),
                       .books = books + BooksHeader::bytes,
                       .table = tables[t] + chunk * table_chunk_bytes_,
                       .scale = layout.scale(tables[t], chunk),
                       .totals = &totals[t][block * block_rows]};
        }
        in_one_run ? add_run(pieces[0], layout.scales(tables[0])) : add_pieces(std::span(pieces).first(tables.size()));
      }
    }
    widen_scales_(halves, rows, BooksHeader::unit(books), scales);
    for (std::size_t t = 0; t < tables.size(); ++t) {
      float* out = &y[t][first];
      for (std::size_t start = 0; start < rows; start += block_rows) {
        const std::size_t count = std::min(block_rows, rows - start);
        for (std::size_t row = 0; row < count; ++row)
          out[start + row] = totals[t][start + places_[row]] * scales[start + row];
      }
    }
  }
}

void BlockMatvec::add_pieces(std::span<const Piece> pieces) const {
  for (const Piece& piece : pieces) add_piece(piece);
}

void BlockMatvec::add_run(const Piece& run, const float* scales) const {
  Piece piece = run;
  for (std::size_t done = 0; done < run.positions; done += chunk_positions) {
    piece.positions = std::min(chunk_positions, run.positions - done);
    piece.scale = *scales++;
    add_piece(piece);
    piece.codes += piece_bytes_;
    piece.ahead += piece_bytes_;
    piece.table += table_chunk_bytes_;
  }
}

void CellDecoder::decode(const ExpertMatrix& w, std::size_t row, std::size_t col, const std::byte* books,
                         WeightTile& tile) const {
  tile.cols = std::min(chunk_cols, w.cols - col);
  tile.has_scales = false;
  if (col == 0) prefetch(w.scales + 2 * row, 2 * block_rows);
  decode_cells(w.codes + CellLayout(format_, w.cols).offset(row, col / position_cols), books + BooksHeader::bytes,
               tile);
}

void CellDecoder::row_scales(const ExpertMatrix& w, std::size_t first_row, const std::byte* books,
                             std::span<float> out) const {
  widen_scales_(w.scales + 2 * first_row, out.size(), BooksHeader::unit(books), out.data());
}

std::unique_ptr<ExpertCodec> make_tuned_codec(std::unique_ptr<Matvec> matvec, std::unique_ptr<TileDecoder> decoder,
                                              MultiplyTile multiply_tile) {
  return std::make_unique<TunedCodec>(std::move(matvec), std::move(decoder), multiply_tile);
}

}  // namespace waste::kernels
