#pragma once

#include "kernels/trunk/integer_panel.hpp"

namespace waste::kernels::generic {

/// Transposes and unpacks the weights into one IntegerPanel after another.
template <class Dot, int bits>
class IntegerMatmul {
 public:
  using Layout = IntegerLayout<Dot, bits>;

  static void pack(std::span<const float> x, std::byte* packed) {
    const std::size_t groups = (x.size() + integer_group - 1) / integer_group;
    auto* factors = reinterpret_cast<GroupFactors*>(packed + groups * packed_group_bytes);
    for (std::size_t g = 0; g < groups; ++g) factors[g] = Layout::pack(x, g, packed);
    if constexpr (Panel::has_winograd) {
      for (std::size_t g = 0; g < groups; ++g) {
        factors[g].activation_pairs = Panel::activation_pairs(packed + g * packed_group_bytes);
      }
    }
  }

  static void multiply(const TrunkMatrix& w, const std::byte* packed, Rows y, std::byte* scratch) {
    const std::size_t token_bytes = Layout::packed_bytes(w.row.groups());
    for (std::size_t t = 0; t < y.count; t += Panel::max_tokens) {
      const Rows tokens = y.rows(t, std::min(Panel::max_tokens, y.count - t));
      for (std::size_t r = 0; r < w.rows; r += Panel::rows) {
        const std::size_t rows = std::min(Panel::rows, w.rows - r);
        multiply_rows(w.slice(r, rows), packed + t * token_bytes, tokens.columns(r, rows),
                      *reinterpret_cast<Panel*>(scratch));
      }
    }
  }

 private:
  using Simd = typename Dot::Simd;
  using Ints = typename Dot::Ints;
  using Panel = IntegerPanel<Dot>;
  static constexpr std::size_t lanes = Simd::lanes;
  static_assert(sizeof(Panel) <= TrunkKernels::scratch_bytes);

  static void multiply_rows(const TrunkMatrix& w, const std::byte* packed, Rows y, Panel& panel) {
    const std::size_t groups = w.row.groups();
    const std::size_t strips = (w.rows + Panel::strip_rows - 1) / Panel::strip_rows;
    std::memset(panel.totals, 0, y.count * sizeof(panel.totals[0]));
    for (std::size_t g = 0; g < groups; ++g) {
      for (std::size_t r = 0; r < strips * Panel::strip_rows; r += lanes) unpack(w, r, g, panel);
      const std::byte* factors = packed + groups * packed_group_bytes + g * sizeof(GroupFactors);
      panel.multiply({packed + g * packed_group_bytes, factors, Layout::packed_bytes(groups), y.count}, strips);
    }
    for (std::size_t t = 0; t < y.count; ++t) std::memcpy(y[t].data(), panel.totals[t], w.rows * sizeof(float));
  }

  /// Group g of a vector of rows; the last row stands in for those beyond it.
  static void unpack(const TrunkMatrix& w, std::size_t first, std::size_t g, Panel& panel) {
    const std::size_t row_bytes = w.row.code_bytes();
    const std::size_t groups = w.row.groups();
    const std::byte* codes[lanes];
    std::byte halves[2 * lanes];
    for (std::size_t i = 0; i < lanes; ++i) {
      const std::size_t row = std::min(first + i, w.rows - 1);
      codes[i] = w.codes + row * row_bytes + g * Layout::code_bytes;
      std::memcpy(halves + 2 * i, w.scales + 2 * (row * groups + g), 2);
      prefetch(g + 1 < groups ? codes[i] + Layout::code_bytes : w.codes + (row + Panel::rows) * row_bytes,
               Layout::code_bytes + cache_line);
    }
    auto& strip = panel.weights[first / Panel::strip_rows];
    for (std::size_t part = 0; part < Layout::parts; ++part) {
      Ints square[lanes];
      WASTE_UNROLL for (std::size_t i = 0; i < lanes; ++i) square[i] = Dot::template load_codes<bits>(codes[i], part);
      transpose(square);
      WASTE_UNROLL for (std::size_t i = 0; i < lanes; ++i) {
        WASTE_UNROLL for (std::size_t p = 0; p < Layout::planes; ++p) {
          strip[Layout::lane_index(p, part) + i][first / lanes % Panel::vectors] =
              Dot::template plane<bits>(square[i], p);
        }
      }
    }
    Simd::store(panel.scales + first, Simd::load_halves(halves));
  }

  WASTE_INLINE static void transpose(Ints (&square)[lanes]) {
    constexpr int rounds = std::countr_zero(lanes);
    WASTE_UNROLL for (int round = 0; round < rounds; ++round) {
      Ints zipped[lanes];
      WASTE_UNROLL for (std::size_t i = 0; i < lanes / 2; ++i) {
        Dot::zip(square[i], square[i + lanes / 2], zipped[2 * i], zipped[2 * i + 1]);
      }
      WASTE_UNROLL for (std::size_t i = 0; i < lanes; ++i) square[i] = zipped[i];
    }
  }
};

}  // namespace waste::kernels::generic
