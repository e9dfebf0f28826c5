#pragma once
// Matvec by looking up, for a vector of rows at once, the products of x with the codebook entries. A product has
// 16 bits and is kept as two bytes, in two planes, since shuffles look up bytes. Needs kernels/tuned_codec.hpp.

#include "kernels/experts/expert_tiles.hpp"

namespace waste::kernels::generic {

/// Rounds products, adds 2^15, and stores their low and their high bytes. Each segment takes four from each quarter.
template <class Ints>
WASTE_INLINE void store_planes(const typename Ints::Floats::Vec (&quarters)[4], std::byte* low, std::byte* high) {
  const auto bias = Ints::splat32(0x80008000U);
  const auto low_byte = Ints::splat32(0x00FF00FFU);
  const auto a = Ints::add16(Ints::narrow32(Ints::nearest(quarters[0]), Ints::nearest(quarters[1])), bias);
  const auto b = Ints::add16(Ints::narrow32(Ints::nearest(quarters[2]), Ints::nearest(quarters[3])), bias);
  Ints::store(low, Ints::narrow16(Ints::bit_and(a, low_byte), Ints::bit_and(b, low_byte)));
  Ints::store(high, Ints::narrow16(Ints::template shift_right16<8>(a), Ints::template shift_right16<8>(b)));
}

/// A position's table is its plane of low bytes and then its plane of high bytes, each [stage][entry].
template <class Ints>
class TableMatvec : public BlockMatvec {
 public:
  std::size_t books_bytes() const final { return BooksHeader::bytes + plane_bytes_ * position_cols * sizeof(float); }

  /// Stores [vector of the plane][quarter][column][lane], so that narrowing four quarters puts the entries in order.
  void prepare_books(std::span<const float> codebooks, std::byte* books) const final {
    const float norm = largest_norm(codebooks);
    BooksHeader::set_unit(books, norm / largest_fixed_norm);
    auto* values = reinterpret_cast<float*>(books + BooksHeader::bytes);
    std::fill_n(values, plane_bytes_ * position_cols, 0.0F);
    for (std::size_t i = 0; i < codebooks.size() / position_cols; ++i) {
      const std::size_t slot = (i / format_.entries << format_.index_bits) + i % format_.entries;
      const std::size_t quarter = slot / Ints::bytes * 4 + slot / 4 % 4;
      const std::size_t lane = slot % Ints::bytes / 16 * 4 + slot % 4;
      for (std::size_t col = 0; col < position_cols; ++col) {
        values[(quarter * position_cols + col) * Ints::lanes + lane] =
            codebooks[i * position_cols + col] * (largest_fixed_norm / norm);
      }
    }
  }

  void build_table(const std::byte* books, std::span<const float> x, std::byte* table) const final {
    const Chunked layout(x.size(), table_chunk_bytes_);
    for (std::size_t chunk = 0; chunk < layout.chunks; ++chunk) {
      const std::span<const float> values = chunk_of(x, chunk);
      const float norm = largest_norm(values);
      layout.scale(table, chunk) = norm;
      std::byte* planes = table + chunk * table_chunk_bytes_;
      for (std::size_t col = 0; col < values.size(); col += position_cols, planes += 2 * plane_bytes_) {
        build_position(reinterpret_cast<const float*>(books + BooksHeader::bytes), &values[col], 1 / norm, planes);
      }
    }
  }

 protected:
  using Vec = typename Ints::Vec;
  using Words = typename Ints::Words;
  using Floats = typename Ints::Floats;

  /// Sums of bytes looked up for Ints::bytes rows. A chunk adds at most 128, which 15 bits hold.
  struct ByteSums {
    Words both;  ///< of neighbouring bytes taken as one 16-bit number
    Words odd;

    WASTE_INLINE void add(Vec bytes) {
      both += reinterpret_cast<Words>(bytes);
      odd += reinterpret_cast<Words>(bytes) >> 8;
    }
    WASTE_INLINE Vec even_sums(std::uint16_t less) const { return reinterpret_cast<Vec>(both - (odd << 8) - less); }
    WASTE_INLINE Vec odd_sums(std::uint16_t less) const { return reinterpret_cast<Vec>(odd - less); }
  };

  explicit TableMatvec(const ExpertFormat& format)
      : BlockMatvec(format, chunk_positions * 2 * plane_bytes(format), place_of), plane_bytes_(plane_bytes(format)) {}

  /// Joins the sums of the two planes over a piece, and adds them to Ints::bytes totals.
  WASTE_INLINE void add_sums(const ByteSums& low, const ByteSums& high, const Piece& piece, float* totals) const {
    const auto bias = static_cast<std::uint16_t>(128 * piece.positions * format_.stages);
    const Vec joined[4] = {Ints::zip_low16(low.even_sums(0), high.even_sums(bias)),
                           Ints::zip_high16(low.even_sums(0), high.even_sums(bias)),
                           Ints::zip_low16(low.odd_sums(0), high.odd_sums(bias)),
                           Ints::zip_high16(low.odd_sums(0), high.odd_sums(bias))};
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
      const Vec sum = Ints::total(Ints::add_products(typename Ints::Sums{}, joined[i], Ints::splat32(256U << 16 | 1U)));
      add_to_totals<Floats>(Ints::to_floats(sum), piece.scale, totals + i * Ints::lanes);
    }
  }

  std::size_t plane_bytes_;

 private:
  static std::size_t plane_bytes(const ExpertFormat& format) {
    return round_up(format.stages << format.index_bits, Ints::bytes);
  }

  /// Where add_sums() leaves each row.
  static std::size_t place_of(std::size_t row) {
    const std::size_t vector = row / Ints::bytes * 4 + row % 2 * 2 + row / 8 % 2;
    return vector * Ints::lanes + row % Ints::bytes / 16 * 4 + row % 8 / 2;
  }

  void build_position(const float* books, const float* x, float factor, std::byte* planes) const {
    typename Floats::Vec inputs[position_cols];
    WASTE_UNROLL for (std::size_t col = 0; col < position_cols; ++col) inputs[col] = Floats::splat(x[col] * factor);
    const std::size_t plane = plane_bytes_;
    for (std::size_t at = 0; at < plane; at += Ints::bytes) {
      typename Floats::Vec quarters[4] = {};
      WASTE_UNROLL for (std::size_t i = 0; i < 4 * position_cols; ++i) {
        const auto entries = Floats::load(books + at * position_cols + i * Ints::lanes);
        quarters[i / position_cols] = Floats::fma(entries, inputs[i % position_cols], quarters[i / position_cols]);
      }
      store_planes<Ints>(quarters, planes + at, planes + plane + at);
    }
  }
};

/// A stage's 16 bytes are one segment, so a lookup is one shuffle.
template <class Ints>
class NibbleMatvec final : public TableMatvec<Ints> {
 public:
  explicit NibbleMatvec(const ExpertFormat& format) : TableMatvec<Ints>(format) {}

 private:
  using Vec = typename Ints::Vec;
  using ByteSums = typename TableMatvec<Ints>::ByteSums;
  static constexpr std::size_t vectors = block_rows / Ints::bytes;

  void add_piece(const BlockMatvec::Piece& piece, float* totals) const override {
    const Vec nibble = Ints::splat32(0x0F0F0F0FU);
    const std::size_t plane = this->plane_bytes_;
    const std::size_t used = 16 * this->format_.stages;
    ByteSums low[vectors] = {};
    ByteSums high[vectors] = {};
    std::size_t at = 0;
    for (std::size_t position = 0; position < piece.positions; ++position) {
      const std::byte* tables = piece.table + 2 * plane * position;
      for (const std::byte* table = tables; table != tables + used; table += 32, at += block_rows) {
        prefetch(piece.ahead + at, block_rows);
        WASTE_UNROLL for (std::size_t v = 0; v < vectors; ++v) {
          const Vec codes = Ints::load(piece.codes + at + v * Ints::bytes);
          const Vec first = Ints::bit_and(codes, nibble);
          const Vec second = Ints::bit_and(Ints::template shift_right16<4>(codes), nibble);
          low[v].add(Ints::look_up(Ints::splat_segment(table), first));
          high[v].add(Ints::look_up(Ints::splat_segment(table + plane), first));
          low[v].add(Ints::look_up(Ints::splat_segment(table + 16), second));
          high[v].add(Ints::look_up(Ints::splat_segment(table + plane + 16), second));
        }
      }
    }
    WASTE_UNROLL for (std::size_t v = 0; v < vectors;
                      ++v) this->add_sums(low[v], high[v], piece, totals + v * Ints::bytes);
  }
};

}  // namespace waste::kernels::generic
