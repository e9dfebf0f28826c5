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

  static void matvec(const NumberMatrix& w, std::size_t first_row, ConstRows x, Rows y) {
    for (std::size_t r = 0; r < y.width; ++r)
      multiply_row<Simd::registers / 8>(w, first_row + r, x, y.columns(r, 1), 0);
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

  /// Adds a step's products to sums[t][chain] and the next.
  template <std::size_t chain, std::size_t tokens>
  WASTE_INLINE static void add_step(const std::byte* codes, const float* x, std::size_t x_stride,
                                    Vec (&sums)[tokens][4]) {
    Vec weights[2];
    load(codes, weights);
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      WASTE_UNROLL for (std::size_t i = 0; i < 2; ++i) {
        sums[t][chain + i] = Simd::fma(weights[i], Simd::load(x + t * x_stride + i * Simd::lanes), sums[t][chain + i]);
      }
    }
  }

  /// totals[t] += scale · the products of x.width numbers with x[t], lane by lane.
  template <std::size_t tokens>
  WASTE_INLINE static void add_run(const std::byte* codes, ConstRows x, float scale, Vec (&totals)[tokens]) {
    Vec sums[tokens][4] = {};
    std::size_t c = 0;
    for (; c + 2 * step <= x.width; c += 2 * step) {
      prefetch(codes + c * bytes + stream_ahead_bytes, 2 * step * bytes);
      add_step<0>(codes + c * bytes, x.data + c, x.stride, sums);
      add_step<2>(codes + (c + step) * bytes, x.data + c + step, x.stride, sums);
    }
    if (c + step <= x.width) {
      prefetch(codes + c * bytes + stream_ahead_bytes, step * bytes);
      add_step<0>(codes + c * bytes, x.data + c, x.stride, sums);
      c += step;
    }
    if (c < x.width) {
      std::array<std::byte, step * bytes> last_codes{};
      std::array<float, tokens * step> last_x{};
      std::memcpy(last_codes.data(), codes + c * bytes, (x.width - c) * bytes);
      for (std::size_t t = 0; t < tokens; ++t) std::memcpy(&last_x[t * step], &x[t][c], (x.width - c) * sizeof(float));
      add_step<2>(last_codes.data(), last_x.data(), step, sums);
    }
    WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
      totals[t] = Simd::fma((sums[t][0] + sums[t][1]) + (sums[t][2] + sums[t][3]), Simd::splat(scale), totals[t]);
    }
  }

  /// One row by the tokens from `first` on. The weights are a single stream, and later tokens find them in the cache.
  template <std::size_t tokens>
  static void multiply_row(const NumberMatrix& w, std::size_t row, ConstRows x, Rows y, std::size_t first) {
    const std::byte* codes = w.row_codes(row);
    for (; first + tokens <= x.count; first += tokens) {
      const ConstRows some = x.rows(first, tokens);
      Vec totals[tokens] = {};
      if constexpr (scaled) {
        const std::byte* scales = w.row_scales(row);
        for (std::size_t group = 0, c = 0; c < w.cols; ++group, c += w.group_cols) {
          add_run(codes + c, some.columns(c, std::min(w.group_cols, w.cols - c)),
                  load_number(NumberType::f32, scales, group), totals);
        }
      } else {
        add_run(codes, some, 1, totals);
      }
      WASTE_UNROLL for (std::size_t t = 0; t < tokens; ++t) {
        y[first + t][0] = Simd::sum(totals[t]) * (scaled ? fp8_per_half : 1);
      }
    }
    if constexpr (tokens > 1) {
      if (first < x.count) multiply_row<tokens / 2>(w, row, x, y, first);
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

  /// y[t][r] = w[first_row + r] · x[t], with no copy of the weights.
  static void matvec(const NumberMatrix& w, std::size_t first_row, ConstRows x, Rows y) {
    kernels_for(w.type).matvec(w, first_row, x, y);
  }

 private:
  struct Kernels {
    void (*expand)(const NumberMatrix&, std::size_t, std::size_t, Rows);
    void (*matvec)(const NumberMatrix&, std::size_t, ConstRows, Rows);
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
