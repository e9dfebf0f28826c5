#pragma once
// Needs kernels/tuned_codec.hpp, and goes inside the AVX-512 region.

namespace waste::kernels::avx512 {

/// One pair of a stage's 16 entries fills a register, so a permute decodes it for 16 rows.
/// Later stages are smaller and get finer units, or their rounding errors would add up: the planes are summed from the
/// last to the first, and the sum so far is brought to each plane's unit by a 15-bit ratio.
class NibbleDecoder final : public CellDecoder {
 public:
  explicit NibbleDecoder(const ExpertFormat& format) : CellDecoder(format) {}

  std::size_t books_bytes() const override { return BooksHeader::bytes + lookup_count(format_) * sizeof(PlaneBooks); }

  void prepare_books(std::span<const float> codebooks, std::byte* books) const override {
    constexpr std::size_t plane_values = 2 * entries * position_cols;
    float unit = largest_sum_norm(codebooks, format_.stages) / largest_fixed_norm;
    BooksHeader::set_unit(books, unit);
    for (std::size_t plane = 0; plane < lookup_count(format_); ++plane) {
      PlaneBooks& out = reinterpret_cast<PlaneBooks*>(books + BooksHeader::bytes)[plane];
      std::array<std::uint32_t, plane_values / 2> pairs{};
      round_to_pairs(codebooks.subspan(plane * plane_values, plane_values), 1 / unit, pairs.data());
      for (std::size_t i = 0; i < pairs.size(); ++i) {
        out.pairs[i / position_pairs / entries][i % position_pairs][i / position_pairs % entries] = pairs[i];
      }
      const std::size_t later_stages = format_.stages - 2 * (plane + 1);
      if (later_stages == 0) break;
      const float later_unit =
          largest_sum_norm(codebooks.subspan((plane + 1) * plane_values), later_stages) / largest_fixed_norm;
      const float ratio = std::fmin(std::floor(later_unit / unit * 0x1p15F) + 1, 0x1p15F - 1);
      out.ratios = static_cast<std::uint32_t>(ratio) * 0x00010001U;
      unit *= ratio * 0x1p-15F;
    }
  }

 private:
  static constexpr std::size_t entries = 16;
  static constexpr std::size_t vectors = block_rows / Ints::lanes;

  struct alignas(64) PlaneBooks {
    std::uint32_t pairs[2][position_pairs][entries];
    std::uint32_t ratios;  ///< the next plane's unit over this one's, twice
  };

  template <bool is_last>
  WASTE_INLINE static void add_plane(const std::byte* plane, const PlaneBooks& books,
                                     Ints::Words (&weights)[vectors][position_pairs]) {
    prefetch_bytes(address_of(plane) + prefetch_distance_bytes, block_rows);
    WASTE_UNROLL
    for (std::size_t v = 0; v < vectors; ++v) {
      const __m512i first = _mm512_cvtepu8_epi32(Ints::load_segment(plane + v * Ints::lanes));
      const __m512i second = Ints::shift_right16<4>(first);
      WASTE_UNROLL
      for (std::size_t i = 0; i < position_pairs; ++i) {
        __m512i sum = Ints::add16(_mm512_permutexvar_epi32(first, load_bytes(books.pairs[0][i])),
                                  _mm512_permutexvar_epi32(second, load_bytes(books.pairs[1][i])));
        if constexpr (!is_last) {
          sum = Ints::add16(sum,
                            _mm512_mulhrs_epi16(reinterpret_cast<__m512i>(weights[v][i]), Ints::splat32(books.ratios)));
        }
        weights[v][i] = reinterpret_cast<Ints::Words>(sum);
      }
    }
  }

  void decode_cells(const std::byte* cells, const std::byte* prepared, WeightTile& tile) const override {
    const auto* books = reinterpret_cast<const PlaneBooks*>(prepared);
    const std::size_t planes = lookup_count(format_);
    const std::size_t pairs = tile.cols / 2;
    for (std::size_t pair = 0; pair < pairs; pair += position_pairs, cells += planes * block_rows) {
      Ints::Words weights[vectors][position_pairs];
      std::size_t plane = planes - 1;
      add_plane<true>(cells + plane * block_rows, books[plane], weights);
      do {
        --plane;
        add_plane<false>(cells + plane * block_rows, books[plane], weights);
      } while (plane != 0);
      WASTE_UNROLL
      for (std::size_t i = 0; i < position_pairs * vectors; ++i) {
        store_bytes(&tile.pairs[pair + i / vectors][i % vectors * Ints::lanes],
                    reinterpret_cast<__m512i>(weights[i % vectors][i / vectors]));
      }
    }
  }
};

}  // namespace waste::kernels::avx512
