#pragma once
// Matrices of plain numbers, for the trunk and the experts alike. All arithmetic is f32.

namespace waste::kernels::generic {

template <class Simd, NumberType type>
class NumberRows {
 public:
  /// See NumberProducts.
  static void expand(const NumberMatrix& w, std::size_t first_row, std::size_t first_col, Rows out) {
    const std::size_t end = first_col + out.width;
    for (std::size_t r = 0; r < out.count; ++r) {
      const std::byte* codes = w.row_codes(first_row + r);
      // The rows of a block are more streams than the hardware follows, so each starts the one that will replace it.
      const std::size_t ahead = out.count * w.cols * bytes;
      if constexpr (scaled) {
        const std::byte* scales = w.row_scales(first_row + r);
        for (std::size_t group = first_col / w.group_cols, c = first_col; c < end; ++group) {
          const std::size_t stop = std::min(end, (group + 1) * w.group_cols);
          expand_run(codes + c, stop - c, ahead, load_number(NumberType::f32, scales, group), &out[r][c - first_col]);
          c = stop;
        }
      } else {
        expand_run(codes + first_col * bytes, out.width, ahead, 1, out[r].data());
      }
    }
  }

  static void matvec(const NumberMatrix& w, std::size_t first_row, std::span<const float* const> x, Rows y) {
    if (x.size() == 1) {
      // Alone, a token is faster with RAM read strictly in order.
      for (std::size_t r = 0; r < y.width; ++r) multiply_tile<1, 1>(w, first_row + r, x.data(), y.columns(r, 1));
      return;
    }
    for (std::size_t r = 0; r < y.width; r += 2) {
      for (std::size_t t = 0, count = 0; t < x.size(); t += count) {
        count = x.size() - t == tile_tokens + 1 ? 2 : std::min(tile_tokens, x.size() - t);
        const Rows out = y.rows(t, count).columns(r, std::min<std::size_t>(2, y.width - r));
        count == tile_tokens ? multiply_tile<2, tile_tokens>(w, first_row + r, &x[t], out)
                             : multiply_tile<2, 2>(w, first_row + r, &x[t], out);
      }
    }
  }

 private:
  using Vec = typename Simd::Vec;
  static constexpr bool scaled = type == NumberType::fp8;
  static constexpr std::size_t bytes = number_bytes(type);
  /// Numbers in one load().
  static constexpr std::size_t step = 2 * Simd::lanes;

  /// fp8 comes out divided by fp8_per_half.
  WASTE_INLINE static void load(const std::byte* codes, Vec (&out)[2]) {
    if constexpr (scaled) {
      Simd::load_fp8(codes, out);
    } else {
      WASTE_UNROLL for (std::size_t i = 0; i < 2; ++i) {
        const std::byte* part = codes + i * Simd::lanes * bytes;
        if constexpr (type == NumberType::f32) out[i] = Simd::load(part);
        if constexpr (type == NumberType::f16) out[i] = Simd::load_halves(part);
        if constexpr (type == NumberType::bf16) out[i] = Simd::load_bfloats(part);
      }
    }
  }

  WASTE_INLINE static void expand_step(const std::byte* codes, float scale, float* out) {
    Vec weights[2];
    load(codes, weights);
    WASTE_UNROLL for (std::size_t i = 0; i < 2; ++i) {
      if constexpr (scaled) weights[i] = weights[i] * Simd::splat(fp8_per_half) * Simd::splat(scale);
      Simd::store(out + i * Simd::lanes, weights[i]);
    }
  }

  WASTE_INLINE static void expand_run(const std::byte* codes, std::size_t count, std::size_t ahead, float scale,
                                      float* out) {
    std::size_t c = 0;
    for (; c + step <= count; c += step) {
      prefetch(codes + c * bytes + ahead, step * bytes);
      expand_step(codes + c * bytes, scale, out + c);
    }
    if (c == count) return;
    std::array<std::byte, step * bytes> last_codes{};
    std::array<float, step> last{};
    std::memcpy(last_codes.data(), codes + c * bytes, (count - c) * bytes);
    expand_step(last_codes.data(), scale, last.data());
    std::memcpy(out + c, last.data(), (count - c) * sizeof(float));
  }

  /// In any tile, the products of a group go to this many chains of multiply-adds, which take the vectors in turns.
  static constexpr std::size_t chains = Simd::registers / 8;
  static constexpr std::size_t stride = chains * Simd::lanes;
  /// The usual group of fp8, which would be too short for a loop.
  static constexpr std::size_t unrolled_cols = 128;
  static constexpr std::size_t tile_tokens = 3;

  template <std::size_t rows, std::size_t tokens>
  struct Tile {
    using Sums = Vec[rows][tokens][chains];

    const std::byte* codes[rows];
    const float* x[tokens];

    /// Adds the products of `count` columns from c on, a multiple of `stride`.
    template <std::size_t count>
    WASTE_INLINE void add_columns(std::size_t c, Sums& sums) const {
      WASTE_UNROLL for (std::size_t at = 0; at < count; at += step) {
        Vec weights[rows][2];
        WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) load(codes[r] + (c + at) * bytes, weights[r]);
        WASTE_UNROLL for (std::size_t i = 0; i < 2; ++i) {
          const std::size_t chain = (at / Simd::lanes + i) % chains;
          WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
            Vec input = Simd::load(x[t] + c + at + i * Simd::lanes);
            if constexpr (rows > 1) input = Simd::in_register(input);
            WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) sums[r][t][chain] =
                Simd::fma(weights[r][i], input, sums[r][t][chain]);
          }
        }
      }
    }

    /// The same from RAM. The rows are read side by side but prefetched in the order of their addresses.
    template <std::size_t count>
    WASTE_INLINE void stream_columns(std::size_t c, Sums& sums) const {
      const std::byte* ahead = codes[rows - 1] + stream_ahead_bytes + rows * c * bytes;
      WASTE_UNROLL for (std::size_t i = 0; i < rows * count * bytes; i += cache_line) prefetch(ahead + i, 1);
      add_columns<count>(c, sums);
    }

    /// The same for fewer than `stride` columns.
    WASTE_INLINE void add_last_columns(std::size_t c, std::size_t count, Sums& sums) const {
      std::byte padded_codes[rows][stride * bytes] = {};
      float padded_x[tokens][stride] = {};
      Tile padded;
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        std::memcpy(padded_codes[r], codes[r] + c * bytes, count * bytes);
        padded.codes[r] = padded_codes[r];
      }
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        std::memcpy(padded_x[t], x[t] + c, count * sizeof(float));
        padded.x[t] = padded_x[t];
      }
      padded.template add_columns<stride>(0, sums);
    }

    /// totals += scales · the products of columns c..end−1, lane by lane.
    WASTE_INLINE void add_group(std::size_t c, std::size_t end, const float (&scales)[rows],
                                Vec (&totals)[rows][tokens]) const {
      Sums sums = {};
      if (scaled && end - c == unrolled_cols) {
        stream_columns<unrolled_cols>(c, sums);
      } else {
        for (; c + stride <= end; c += stride) stream_columns<stride>(c, sums);
        if (c < end) [[unlikely]]
          add_last_columns(c, end - c, sums);
      }
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
        WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
          Vec sum = sums[r][t][0];
          WASTE_UNROLL for (std::size_t chain = 1; chain < chains; ++chain) sum += sums[r][t][chain];
          totals[r][t] = Simd::fma(sum, Simd::splat(scales[r]), totals[r][t]);
        }
      }
    }
  };

  /// Fills y, which has `tokens` rows. If it has one column for two, the row of weights stands in for its partner.
  template <std::size_t rows, std::size_t tokens>
  [[gnu::noinline]] static void multiply_tile(const NumberMatrix& w, std::size_t first_row, const float* const* inputs,
                                              Rows y) {
    Tile<rows, tokens> tile;
    const std::byte* row_scales[rows] = {};
    WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
      tile.codes[r] = w.row_codes(first_row + std::min(r, y.width - 1));
      if constexpr (scaled) row_scales[r] = w.row_scales(first_row + std::min(r, y.width - 1));
    }
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) tile.x[t] = inputs[t];
    const std::size_t cols = w.cols;
    const std::size_t group_cols = scaled ? w.group_cols : cols;
    Vec totals[rows][tokens] = {};
    for (std::size_t group = 0, c = 0; c < cols; ++group, c += group_cols) {
      float scales[rows];
      WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) scales[r] =
          scaled ? load_number(NumberType::f32, row_scales[r], group) : 1;
      tile.add_group(c, std::min(cols, c + group_cols), scales, totals);
    }
    WASTE_UNROLL for (std::size_t r = 0; r < rows; ++r) {
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        if (r < y.width) y[t][r] = Simd::sum(totals[r][t]) * (scaled ? fp8_per_half : 1);
      }
    }
  }
};

/// The NaN codes of fp8, which no container holds, count as ±480 here.
template <class Simd>
class NumberProducts {
 public:
  /// The exact weights of out.count rows and out.width columns.
  static void expand(const NumberMatrix& w, std::size_t first_row, std::size_t first_col, Rows out) {
    kernels_for(w.type).expand(w, first_row, first_col, out);
  }

  /// y[t][r] = w[first_row + r] · x[t], with no copy of the weights. x[t].data() is token t's input.
  template <class Inputs>
  static void matvec(const NumberMatrix& w, std::size_t first_row, const Inputs& x, Rows y) {
    std::array<const float*, 16> inputs{};
    for (std::size_t first = 0; first < y.count; first += inputs.size()) {
      const std::size_t count = std::min(inputs.size(), y.count - first);
      for (std::size_t t = 0; t < count; ++t) inputs[t] = x[first + t].data();
      kernels_for(w.type).matvec(w, first_row, {inputs.data(), count}, y.rows(first, count));
    }
  }

 private:
  struct Kernels {
    void (*expand)(const NumberMatrix&, std::size_t, std::size_t, Rows);
    void (*matvec)(const NumberMatrix&, std::size_t, std::span<const float* const>, Rows);
  };

  template <NumberType type>
  static constexpr Kernels kernels_of = {NumberRows<Simd, type>::expand, NumberRows<Simd, type>::matvec};

  static const Kernels& kernels_for(NumberType type) {
    if (type == NumberType::bf16) return kernels_of<NumberType::bf16>;
    if (type == NumberType::fp8) return kernels_of<NumberType::fp8>;
    return type == NumberType::f16 ? kernels_of<NumberType::f16> : kernels_of<NumberType::f32>;
  }
};

}  // namespace waste::kernels::generic
