#pragma once
// Products of byte_codes.hpp's weights, as they are stored, with 16-bit activations that are 256 · high + low. A quad
// is four rows, one in each lane of a result. A group's sum is exact, so a token's result depends on nothing else.
// Included in a region, after byte_codes.hpp. The extension supplies a class `Bytes`:
//   arrange    reorders a vector of codes from each row of a quad into the four operands that it multiplies
//   store      writes the high and the low bytes of a plane's activations, in the order that add_plane reads
//   Sum        an accumulator, from start, which takes 0 and then the first value of every row; read by total
//   add_plane  Sum + the products of four operands and a plane's activations

#include "kernels/experts/expert_tiles.hpp"

namespace waste::kernels::neon {

/// Rows of codes, and their scales.
struct QuadMatrix {
  const std::byte* codes;
  std::size_t row_bytes;
  const std::byte* scales;
  std::size_t row_scale_bytes;
  NumberType scale_type;
  std::size_t groups;  ///< in a row
  std::size_t groups_per_scale;
};

template <class Bytes, class Codes>
class QuadProducts {
 public:
  /// An odd number of cache lines, which spreads the tokens over the cache's sets.
  static std::size_t packed_bytes(std::size_t groups) {
    return round_up(groups * sizeof(Group), cache_line) | cache_line;
  }

  static void pack(std::span<const float> x, std::byte* packed) {
    auto* group = reinterpret_cast<Group*>(packed);
    for (; x.size() >= Codes::group_cols; x = x.subspan(Codes::group_cols)) pack_group(x.data(), *group++);
    if (x.empty()) return;
    float padded[Codes::group_cols] = {};
    std::copy(x.begin(), x.end(), padded);
    pack_group(padded, *group);
  }

  /// y[t][r] = w[r] · the token packed at inputs[t].
  template <class Inputs>
  static void multiply(const QuadMatrix& w, const Inputs& inputs, Rows y, std::byte* scratch) {
    auto& work = *reinterpret_cast<Workspace*>(scratch);
    for (std::size_t first = 0; first < y.count; first += pass_tokens) {
      const std::size_t tokens = std::min(pass_tokens, y.count - first);
      for (std::size_t t = 0; t < tokens; ++t) work.inputs[t] = reinterpret_cast<const Group*>(inputs[first + t]);
      // A few tokens wait for RAM, which a short block reads nearly in order. Many should each meet many rows.
      const std::size_t height = tokens <= tile_tokens ? 16 : block_rows;
      for (std::size_t r = 0; r < y.width; r += height) {
        multiply_block(w, r, y.rows(first, tokens).columns(r, std::min(height, y.width - r)), work);
      }
    }
  }

 private:
  using Vec = Simd::Vec;
  static constexpr std::size_t parts = Codes::group_cols / (16 * Codes::planes);
  /// What the registers hold. A token's sums are kept from one part of a group to the next, if there is a next.
  static constexpr std::size_t tile_tokens = parts == 1 ? 8 : 6;
  static constexpr std::size_t pass_tokens = 512;
  /// The activations of a tile, over all its tokens, that stay in the first-level cache while a block passes by.
  static constexpr std::size_t cached_groups = 8192 / Codes::group_cols;

  struct alignas(16) Group {
    std::int8_t planes[parts][Codes::planes][32];
    std::int32_t start[2];  ///< 0, and what cancels the bias of the codes
    float scale;
  };

  struct Workspace {
    Vec scales[block_rows / 4 * cached_groups];
    float totals[pass_tokens][block_rows];
    const Group* inputs[pass_tokens];
  };
  static_assert(sizeof(Workspace) <= std::min(TrunkKernels::scratch_bytes, ExpertCodec::scratch_bytes));

  /// Some groups of the rows of a block.
  struct Strip {
    const std::byte* codes;
    std::size_t row_bytes;
    std::size_t rows;
    std::size_t first_group;
    std::size_t groups;
    const Vec* scales;       ///< [quad][group]
    const std::byte* ahead;  ///< codes to prefetch, as many as are read
  };

  /// A NaN or an infinity ends up in the scale, and so in every result.
  static void pack_group(const float* x, Group& group) {
    constexpr float top = 127 * 256 + 127;
    constexpr float negligible = 1e-30F;
    uint32x4_t magnitudes = vdupq_n_u32(0);
    WASTE_UNROLL for (std::size_t i = 0; i < Codes::group_cols; i += 4) {
      magnitudes = vmaxq_u32(magnitudes, vreinterpretq_u32_f32(vabsq_f32(vld1q_f32(x + i))));
    }
    const auto largest = std::bit_cast<float>(vmaxvq_u32(magnitudes));
    const float inverse = largest < negligible ? 0 : top / largest;

    int32x4_t sum = vdupq_n_s32(0);
    for (std::size_t part = 0; part < parts; ++part, x += 16 * Codes::planes) {
      WASTE_UNROLL for (std::size_t p = 0; p < Codes::planes; ++p) {
        const int16x8_t front = levels(x, p, inverse);
        const int16x8_t back = levels(x + 8 * Codes::planes, p, inverse);
        sum = vpadalq_s16(vpadalq_s16(sum, front), back);
        Bytes::store(vrshrn_high_n_s16(vrshrn_n_s16(front, 8), back, 8),
                     vuzp1q_s8(vreinterpretq_s8_s16(front), vreinterpretq_s8_s16(back)), group.planes[part][p]);
      }
    }
    group.start[0] = 0;
    group.start[1] = -Codes::bias * vaddvq_s32(sum);
    group.scale = largest < negligible ? 0 : largest / top * Codes::unit;
  }

  /// Eight activations of plane p.
  WASTE_INLINE static int16x8_t levels(const float* x, std::size_t p, float inverse) {
    const int16x8_t front = rounded(x, inverse);
    if constexpr (Codes::planes == 1) return front;
    const int16x8_t back = rounded(x + 8, inverse);
    return p == 0 ? vuzp1q_s16(front, back) : vuzp2q_s16(front, back);
  }

  WASTE_INLINE static int16x8_t rounded(const float* x, float inverse) {
    return vuzp1q_s16(vreinterpretq_s16_s32(vcvtnq_s32_f32(vld1q_f32(x) * inverse)),
                      vreinterpretq_s16_s32(vcvtnq_s32_f32(vld1q_f32(x + 4) * inverse)));
  }

  static void multiply_block(const QuadMatrix& w, std::size_t first_row, Rows y, Workspace& work) {
    const std::size_t strips = whole_units(w.groups, cached_groups / std::min(y.count, tile_tokens));
    const std::byte* codes = w.codes + first_row * w.row_bytes;
    // The rows are read out of order but prefetched in the order of their addresses, which RAM serves fastest.
    const std::size_t lead_rows = strips > 1 || y.count > tile_tokens ? y.width : 3;
    const std::byte* ahead = codes + lead_rows * w.row_bytes + stream_ahead_bytes;
    prefetch(w.scales + (first_row + y.width) * w.row_scale_bytes, y.width * w.row_scale_bytes);
    for (std::size_t index = 0; index < strips; ++index) {
      const std::size_t first = index * w.groups / strips;
      const Strip strip{.codes = codes + first * Codes::group_bytes,
                        .row_bytes = w.row_bytes,
                        .rows = y.width,
                        .first_group = first,
                        .groups = (index + 1) * w.groups / strips - first,
                        .scales = work.scales,
                        .ahead = ahead + first * y.width * Codes::group_bytes};
      gather_scales(w, first_row, strip, work.scales);
      const std::size_t tiles = whole_units(y.count, tile_tokens);
      for (std::size_t tile = 0, t = 0; tile < tiles; ++tile) {
        const std::size_t tokens = (y.count + tile) / tiles;
        multiply_tile<tile_tokens>(strip, work.inputs + t, tokens, work.totals + t);
        t += tokens;
      }
    }
    for (std::size_t t = 0; t < y.count; ++t) std::memcpy(y[t].data(), work.totals[t], y.width * sizeof(float));
  }

  /// Here and in multiply_tile(), the last row stands in for those beyond it.
  static void gather_scales(QuadMatrix w, std::size_t first_row, Strip strip, Vec* out) {
    const std::size_t end = strip.first_group + strip.groups;
    for (std::size_t quad = 0; quad < strip.rows; quad += 4) {
      const std::byte* rows[4];
      WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
        rows[i] = w.scales + (first_row + std::min(quad + i, strip.rows - 1)) * w.row_scale_bytes;
      }
      std::size_t g = strip.first_group;
      for (; w.groups_per_scale == 1 && g + 4 <= end; g += 4) {
        Ints::Vec square[4];
        WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
          square[i] = vreinterpretq_u16_f32(Codes::four_scales(w.scale_type, rows[i], g));
        }
        generic::transpose_segments<Ints>(square);
        WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i)* out++ = vreinterpretq_f32_u16(square[i]);
      }
      for (std::size_t index = g / w.groups_per_scale; g < end; ++index) {
        const Vec scales = {Codes::scale(w.scale_type, rows[0], index), Codes::scale(w.scale_type, rows[1], index),
                            Codes::scale(w.scale_type, rows[2], index), Codes::scale(w.scale_type, rows[3], index)};
        for (; g < std::min(end, (index + 1) * w.groups_per_scale); ++g) *out++ = scales;
      }
    }
  }

  /// For `count` tokens, at most `tokens`.
  template <std::size_t tokens>
  [[gnu::noinline]] static void multiply_tile(const Strip& source, const Group* const* inputs, std::size_t count,
                                              float (*totals)[block_rows]) {
    if constexpr (tokens > 1) {
      if (count < tokens) return multiply_tile<tokens - 1>(source, inputs, count, totals);
    }
    const Strip strip = source;
    const std::byte* ahead = strip.ahead;
    const Vec* scales = strip.scales;
    for (std::size_t quad = 0; quad < strip.rows; quad += 4) {
      const std::byte* rows[4];
      WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) {
        rows[i] = strip.codes + std::min(quad + i, strip.rows - 1) * strip.row_bytes;
      }
      const Group* x[tokens];
      Vec running[tokens];
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        x[t] = inputs[t] + strip.first_group;
        running[t] = strip.first_group == 0 ? Simd::zero() : Simd::load(&totals[t][quad]);
      }
      for (std::size_t g = 0; g < strip.groups; ++g, ahead += 4 * Codes::group_bytes) {
        WASTE_UNROLL for (std::size_t i = 0; i < 4 * Codes::group_bytes; i += cache_line) prefetch(ahead + i, 1);
        add_group(rows, x, g, *scales++, running);
      }
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) Simd::store(&totals[t][quad], running[t]);
    }
  }

  template <std::size_t tokens>
  WASTE_INLINE static void add_group(const std::byte* const (&rows)[4], const Group* const (&x)[tokens], std::size_t g,
                                     Vec scales, Vec (&running)[tokens]) {
    static constexpr std::int32_t zeros[2] = {};
    typename Bytes::Sum sums[tokens];
    WASTE_UNROLL for (std::size_t part = 0; part < parts; ++part) {
      uint8x16_t codes[4];
      WASTE_UNROLL for (std::size_t i = 0; i < 4; ++i) codes[i] = Codes::load(rows[i] + g * Codes::group_bytes, part);
      Bytes::arrange(codes);
      int8x16_t weights[Codes::planes][4];
      WASTE_UNROLL for (std::size_t i = 0; i < 4 * Codes::planes; ++i) {
        weights[i / 4][i % 4] = vreinterpretq_s8_u8(Codes::plane(codes[i % 4], i / 4));
      }
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        const Group& group = x[t][g];
        if (part == 0) sums[t] = Bytes::start(Codes::bias == 0 ? zeros : group.start);
        WASTE_UNROLL for (std::size_t p = 0; p < Codes::planes; ++p) {
          sums[t] = Bytes::add_plane(sums[t], weights[p], group.planes[part][p]);
        }
        if (part + 1 == parts) {
          running[t] = Simd::fma(vcvtq_f32_s32(Bytes::total(sums[t])) * group.scale, scales, running[t]);
        }
      }
    }
  }
};

}  // namespace waste::kernels::neon
