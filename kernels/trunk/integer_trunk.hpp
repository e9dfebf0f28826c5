#pragma once

#include "kernels/trunk/float_trunk.hpp"
#include "kernels/trunk/integer_matmul.hpp"
#include "kernels/trunk/integer_matvec.hpp"
#include "kernels/trunk/integer_transposed.hpp"

namespace waste::kernels::generic {

/// Integer products for quantised rows with the usual group size, and f32 for all else.
/// `Q4Dot` is IntegerMatvec's LoneDot for Q4G, which is most of generation.
template <class Dot, class Q4Dot = Dot>
class IntegerTrunk final : public FloatTrunk<typename Dot::Simd> {
 public:
  std::size_t packed_bytes(const RowFormat& row, Arithmetic arithmetic) const override {
    const Format* format = find(row, arithmetic);
    return format ? format->packed_bytes(row.groups()) : Fallback::packed_bytes(row, arithmetic);
  }

  void pack(const RowFormat& row, Arithmetic arithmetic, std::span<const float> x, std::byte* packed) const override {
    const Format* format = find(row, arithmetic);
    format ? format->pack(x.first(row.cols), packed) : Fallback::pack(row, arithmetic, x, packed);
  }

  void multiply(const TrunkMatrix& w, Arithmetic arithmetic, const std::byte* packed, Rows y,
                std::byte* scratch) const override {
    const Format* format = find(w.row, arithmetic);
    if (!format) return Fallback::multiply(w, arithmetic, packed, y, scratch);
    format->multiply(w, packed, y, scratch);
  }

  void multiply_transposed(const TrunkMatrix& w, ConstRows x, Rows y, std::byte* scratch) const override {
    // More tokens gain by sharing one expansion of the weights.
    constexpr std::size_t most_tokens = 3;
    const bool is_covered = find(w.row, Arithmetic::matvec) != nullptr && w.row.format != TrunkFormat::q3g &&
                            w.row.cols % integer_group == 0;
    if (!is_covered || y.count > most_tokens) return Fallback::multiply_transposed(w, x, y, scratch);
    const auto product =
        w.row.format == TrunkFormat::q4g ? IntegerTransposed<Simd, 4>::multiply : IntegerTransposed<Simd, 8>::multiply;
    for (std::size_t t = 0; t < y.count; ++t) product(w, x[t].data(), y[t].data(), scratch);
  }

 private:
  using Simd = typename Dot::Simd;
  using Fallback = FloatTrunk<Simd>;

  struct Format {
    std::size_t (*packed_bytes)(std::size_t groups);
    void (*pack)(std::span<const float> x, std::byte* packed);
    void (*multiply)(const TrunkMatrix& w, const std::byte* packed, Rows y, std::byte* scratch);
  };

  template <class Product>
  static constexpr Format format_of = {Product::Layout::packed_bytes, Product::pack, Product::multiply};

  template <int bits, class LoneDot = Dot>
  static const Format* choose(Arithmetic arithmetic) {
    if (arithmetic == Arithmetic::matvec) return &format_of<IntegerMatvec<Dot, bits, LoneDot>>;
    return &format_of<IntegerMatmul<Dot, bits>>;
  }

  static const Format* find(const RowFormat& row, Arithmetic arithmetic) {
    constexpr std::size_t max_cols = max_integer_groups * integer_group;
    if (!row.is_quantised() || row.group != integer_group || row.cols == 0 || row.cols > max_cols) {
      return nullptr;
    }
    if (row.format == TrunkFormat::q8g) return choose<8>(arithmetic);
    return row.format == TrunkFormat::q4g ? choose<4, Q4Dot>(arithmetic) : choose<3>(arithmetic);
  }
};

}  // namespace waste::kernels::generic
