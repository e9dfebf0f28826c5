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

  void build_table(const std::byte* books, std::span<const float> x, Share share, std::byte* table) const final {
    const Chunked layout(x.size(), table_chunk_bytes_);
    for (std::size_t chunk = share.first(layout.chunks), end = share.end(layout.chunks); chunk < end; ++chunk) {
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

  /// Sums of bytes looked up for Ints::bytes rows, by even and odd rows. A chunk adds at most 128, which 15 bits hold.
  struct RowSums {
    Words even, odd;
  };

  /// RowSums in the making.
  struct ByteSums {
    Words both;  ///< of neighbouring bytes taken as one 16-bit number
    Words odd;

    WASTE_INLINE void add(Vec bytes) {
      both += reinterpret_cast<Words>(bytes);
      odd += reinterpret_cast<Words>(bytes) >> 8;
    }
    WASTE_INLINE RowSums by_row() const { return {both - (odd << 8), odd}; }
  };

  explicit TableMatvec(const ExpertFormat& format)
      : BlockMatvec(format, chunk_positions * 2 * plane_bytes(format), place_of, widen_scales<Floats>),
        plane_bytes_(plane_bytes(format)) {}

  /// Joins the sums of the two planes over a piece, and adds them to Ints::bytes totals.
  WASTE_INLINE void add_sums(const RowSums& low, const RowSums& high, const Piece& piece, float* totals) const {
    const auto bias = static_cast<std::uint16_t>(128 * piece.positions * format_.stages);
    const Vec even[2] = {reinterpret_cast<Vec>(low.even), reinterpret_cast<Vec>(high.even - bias)};
    const Vec odd[2] = {reinterpret_cast<Vec>(low.odd), reinterpret_cast<Vec>(high.odd - bias)};
    const Vec joined[4] = {Ints::zip_low16(even[0], even[1]), Ints::zip_high16(even[0], even[1]),
                           Ints::zip_low16(odd[0], odd[1]), Ints::zip_high16(odd[0], odd[1])};
    const float scale = piece.scale;
    WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
      const Vec sum = Ints::total(Ints::add_products(typename Ints::Sums{}, joined[i], Ints::splat32(256U << 16 | 1U)));
      add_to_totals<Floats>(Ints::to_floats(sum), scale, totals + i * Ints::lanes);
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

/// A stage's 16 bytes are one segment, so a lookup is one shuffle. The bytes are summed exactly in two instructions
/// each, where widening them takes three: wrapping additions give the low byte of their sum, and means give the rest.
template <class Ints>
class NibbleMatvec final : public TableMatvec<Ints> {
 public:
  explicit NibbleMatvec(const ExpertFormat& format) : TableMatvec<Ints>(format) {}

 private:
  using Vec = typename Ints::Vec;
  using Words = typename Ints::Words;
  using RowSums = typename TableMatvec<Ints>::RowSums;
  using ByteSums = typename TableMatvec<Ints>::ByteSums;
  using Piece = BlockMatvec::Piece;
  static_assert(Ints::bytes <= 32 && chunk_positions == 8);

  /// A tree of means, each rounded up, overstates the sum of 16 bytes by at most 32. The excess of this many trees
  /// still fits in a byte.
  static constexpr std::size_t most_planes = 7;

  /// Something of the low bytes of products, and the same of the high ones.
  struct Bytes {
    Vec low, high;
  };

  WASTE_INLINE static Bytes mean(Bytes a, Bytes b) {
    return {Ints::in_register(Ints::mean8(a.low, b.low)), Ints::in_register(Ints::mean8(a.high, b.high))};
  }

  /// What a vector of codes finds in the tables of its two stages.
  struct Found {
    Bytes first, second;
  };

  /// For each of `planes`, a position has 64 bytes of codes and 64 of tables.
  WASTE_INLINE static Found look_up(const std::byte* codes, const std::byte* table, std::size_t planes,
                                    std::size_t position) {
    const Vec nibble = Ints::splat32(0x0F0F0F0FU);
    const Vec both = Ints::in_register(Ints::load(codes + 64 * planes * position));
    const Vec first = Ints::bit_and(both, nibble);
    const Vec second = Ints::bit_and(Ints::template shift_right16<4>(both), nibble);
    const std::byte* low = table + 64 * planes * position;
    const std::byte* high = low + 32 * planes;
    return {
        {Ints::look_up(Ints::splat_segment(low), first), Ints::look_up(Ints::splat_segment(high), first)},
        {Ints::look_up(Ints::splat_segment(low + 16), second), Ints::look_up(Ints::splat_segment(high + 16), second)}};
  }

  /// The mean of the lookups at `count` positions from `first` on, which it also adds to `wrapped`.
  template <std::size_t planes, std::size_t first, std::size_t count>
  WASTE_INLINE static Bytes add_positions(const std::byte* codes, const std::byte* table, Bytes& wrapped) {
    if constexpr (count == 1) {
      const Found found = look_up(codes, table, planes, first);
      wrapped = {Ints::in_register(Ints::add8(wrapped.low, Ints::add8(found.first.low, found.second.low))),
                 Ints::in_register(Ints::add8(wrapped.high, Ints::add8(found.first.high, found.second.high)))};
      return mean(found.first, found.second);
    } else {
      const Bytes front = add_positions<planes, first, count / 2>(codes, table, wrapped);
      return mean(front, add_positions<planes, first + count / 2, count / 2>(codes, table, wrapped));
    }
  }

  /// The sums that are at most 255 below 16 times `means`, and have these low bytes.
  WASTE_INLINE static RowSums exact_sums(const ByteSums& means, Vec low_bytes) {
    const Words even = means.by_row().even << 4;
    const Words odd = means.odd << 4;
    const auto bytes = reinterpret_cast<Words>(low_bytes);
    return {even - ((even - bytes) & 0xFF), odd - ((odd - (bytes >> 8)) & 0xFF)};
  }

  /// As many bytes as one plane of a vector of rows has in a piece.
  WASTE_INLINE static void fetch(const std::byte*& ahead) {
    prefetch_stream<chunk_positions * Ints::bytes>(ahead);
    ahead += chunk_positions * Ints::bytes;
  }

  void add_piece(const Piece& piece) const override {
    piece.positions == chunk_positions ? add_by_means<2>(piece) : add_by_widening(piece);
  }

  /// For `planes` or more. With their number constant, the tree's 40 addresses need no registers.
  template <std::size_t planes>
  void add_by_means(const Piece& piece) const {
    if (this->plane_bytes_ != 32 * planes) {
      if constexpr (planes < most_planes) return add_by_means<planes + 1>(piece);
      return add_by_widening(piece);
    }
    const std::byte* ahead = piece.ahead;
    for (std::size_t row = 0; row < block_rows; row += Ints::bytes) {
      ByteSums low = {};
      ByteSums high = {};
      Bytes wrapped = {Ints::zero(), Ints::zero()};
      for (std::size_t plane = 0; plane < planes; ++plane) {
        fetch(ahead);
        const Bytes means = add_positions<planes, 0, chunk_positions>(piece.codes + plane * block_rows + row,
                                                                      piece.table + 32 * plane, wrapped);
        low.add(means.low);
        high.add(means.high);
      }
      this->add_sums(exact_sums(low, wrapped.low), exact_sums(high, wrapped.high), piece, piece.totals + row);
    }
  }

  [[gnu::noinline]] void add_by_widening(const Piece& piece) const {
    const std::size_t planes = this->plane_bytes_ / 32;
    const std::byte* ahead = piece.ahead;
    for (std::size_t row = 0; row < block_rows; row += Ints::bytes) {
      ByteSums low = {};
      ByteSums high = {};
      for (std::size_t plane = 0; plane < planes; ++plane) {
        fetch(ahead);
        for (std::size_t position = 0; position < piece.positions; ++position) {
          const Found found =
              look_up(piece.codes + plane * block_rows + row, piece.table + 32 * plane, planes, position);
          low.add(found.first.low);
          low.add(found.second.low);
          high.add(found.first.high);
          high.add(found.second.high);
        }
      }
      this->add_sums(low.by_row(), high.by_row(), piece, piece.totals + row);
    }
  }
};

}  // namespace waste::kernels::generic
