#pragma once
// Experts of f32, f16, bf16 or fp8 numbers. Needs kernels/tuned_codec.hpp.

#include "kernels/numbers/number_products.hpp"
#include "kernels/simd/dot_tiles.hpp"

namespace waste::kernels::generic {

template <class Simd>
class NumberCodec final : public PlainInputCodec {
 public:
  explicit NumberCodec(const ExpertFormat& format) : format_(format) {}

  std::size_t books_bytes() const override { return 0; }
  void prepare_books(std::span<const float> /*codebooks*/, std::byte* /*books*/) const override {}

  void matvec(const ExpertMatrix& w, RowRange range, const std::byte* /*books*/,
              std::span<const std::byte* const> tables, Rows y, std::byte* /*scratch*/) const override {
    NumberProducts<Simd>::matvec(numbers_of(format_, w), range.first, Inputs{tables.data(), w.cols},
                                 y.rows(0, tables.size()).columns(0, range.count));
  }

  void matmul(const ExpertMatrix& w, RowRange range, const std::byte* /*books*/,
              std::span<const std::byte* const> packed, Rows y, std::byte* scratch) const override {
    using Tiles = DotTiles<Simd>;
    const NumberMatrix numbers = numbers_of(format_, w);
    const std::size_t height = Tiles::block_rows(packed.size());
    for (std::size_t r = 0; r < range.count; r += height) {
      const std::size_t rows = std::min(height, range.count - r);
      for (std::size_t c = 0; c < w.cols; c += Tiles::block_cols) {
        const Rows block = Tiles::block_in(scratch, rows, std::min(Tiles::block_cols, w.cols - c));
        NumberProducts<Simd>::expand(numbers, range.first + r, c, block);
        Tiles::multiply(block, Inputs{packed.data(), w.cols}, c, y.rows(0, packed.size()).columns(r, rows));
      }
    }
  }

 private:
  struct Inputs {
    const std::byte* const* packed;
    std::size_t cols;

    std::span<const float> operator[](std::size_t token) const {
      return {reinterpret_cast<const float*>(packed[token]), cols};
    }
  };

  ExpertFormat format_;
};

}  // namespace waste::kernels::generic
