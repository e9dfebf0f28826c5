#pragma once
// mxfp4 and int4 as products of bytes, which take half the instructions of 16-bit ones or fewer. Included in a region.

#include "kernels/simd/neon/quad_products.hpp"

namespace waste::kernels::neon {

/// Its tables are its packed inputs, and its matvec is its matmul.
template <class Bytes, class Codes>
class QuadCodec final : public ExpertCodec {
 public:
  explicit QuadCodec(const ExpertFormat& format) : format_(format) {}

  std::size_t books_bytes() const override { return 0; }
  void prepare_books(std::span<const float> /*codebooks*/, std::byte* /*books*/) const override {}

  std::size_t table_bytes(std::size_t cols) const override { return packed_bytes(cols); }
  void build_table_share(const std::byte* /*books*/, std::span<const float> x, Share share,
                         std::byte* table) const override {
    if (share.index == 0) pack(x, table);
  }
  void matvec(const ExpertMatrix& w, RowRange range, const std::byte* books, std::span<const std::byte* const> tables,
              Rows y, std::byte* scratch) const override {
    matmul(w, range, books, tables, y, scratch);
  }

  std::size_t packed_bytes(std::size_t cols) const override { return Products::packed_bytes(cols / four_bit_run); }
  void pack(std::span<const float> x, std::byte* packed) const override { Products::pack(x, packed); }
  void matmul(const ExpertMatrix& w, RowRange range, const std::byte* /*books*/,
              std::span<const std::byte* const> packed, Rows y, std::byte* scratch) const override {
    const std::size_t scale_bytes = format_.scale_bytes(1, w.cols);
    const QuadMatrix rows{.codes = w.codes + range.first * (w.cols / 2),
                          .row_bytes = w.cols / 2,
                          .scales = w.scales + range.first * scale_bytes,
                          .row_scale_bytes = scale_bytes,
                          .scale_type = format_.scale_type,
                          .groups = w.cols / four_bit_run,
                          .groups_per_scale = format_.has_groups() ? format_.group_cols / four_bit_run : 1};
    Products::multiply(rows, packed, y.rows(0, packed.size()).columns(0, range.count), scratch);
  }

 private:
  using Products = QuadProducts<Bytes, Codes>;

  ExpertFormat format_;
};

template <class Bytes>
std::unique_ptr<ExpertCodec> make_quad_codec(const ExpertFormat& format) {
  if (format.encoding == ExpertEncoding::mxfp4) return std::make_unique<QuadCodec<Bytes, Mxfp4Codes>>(format);
  return std::make_unique<QuadCodec<Bytes, IntegerCodes<4, four_bit_run>>>(format);
}

}  // namespace waste::kernels::neon
