#pragma once

#include "kernels/generic/float_trunk.hpp"
#include "kernels/generic/integer_matmul.hpp"
#include "kernels/generic/integer_matvec.hpp"

namespace waste::kernels::generic {

/// Integer products for quantised rows with the usual group size, and f32 for all else.
template <class Dot>
class IntegerTrunk final : public FloatTrunk<typename Dot::Simd> {
 public:
  std::size_t packed_bytes(const RowFormat& row, Arithmetic arithmetic) const override {
    const Format* format = find(row);
    return format ? format->packed_bytes(row.groups()) : Fallback::packed_bytes(row, arithmetic);
  }

  void pack(const RowFormat& row, Arithmetic arithmetic, std::span<const float> x, std::byte* packed) const override {
    const Format* format = find(row);
    format ? format->pack(x.first(row.cols), packed) : Fallback::pack(row, arithmetic, x, packed);
  }

  void multiply(const TrunkMatrix& w, Arithmetic arithmetic, const std::byte* packed, Rows y,
                std::byte* scratch) const override {
    const Format* format = find(w.row);
    if (!format) return Fallback::multiply(w, arithmetic, packed, y, scratch);
    (arithmetic == Arithmetic::matvec ? format->matvec : format->matmul)(w, packed, y, scratch);
  }

 private:
  using Fallback = FloatTrunk<typename Dot::Simd>;
  using Product = void(const TrunkMatrix&, const std::byte*, Rows, std::byte*);

  struct Format {
    std::size_t (*packed_bytes)(std::size_t groups);
    void (*pack)(std::span<const float> x, std::byte* packed);
    Product* matvec;
    Product* matmul;
  };

  template <int bits>
  static constexpr Format format_of = {IntegerLayout<Dot, bits>::packed_bytes, IntegerLayout<Dot, bits>::pack,
                                       IntegerMatvec<Dot, bits>::multiply, IntegerMatmul<Dot, bits>::multiply};

  static const Format* find(const RowFormat& row) {
    // The scales of a few rows must fit in the scratch.
    constexpr std::size_t max_cols = std::size_t{1} << 22;
    if (row.format == TrunkFormat::f32 || row.group != integer_group || row.cols == 0 || row.cols > max_cols) {
      return nullptr;
    }
    if (row.format == TrunkFormat::q8g) return &format_of<8>;
    return row.format == TrunkFormat::q4g ? &format_of<4> : &format_of<3>;
  }
};

}  // namespace waste::kernels::generic
