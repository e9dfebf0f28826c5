#include <vector>

#include "kernels/experts/expert_codecs.hpp"
#include "kernels/experts/expert_layout.hpp"
#include "kernels/simd/portable/simd.hpp"

namespace waste::kernels::portable {
namespace {

float dot_weights(std::span<const float> weights, const float* x) {
  constexpr std::size_t chains = 4;
  std::array<Simd::Vec, chains> sums{};
  std::size_t at = 0;
  for (; at + chains * Simd::lanes <= weights.size(); at += chains * Simd::lanes) {
    WASTE_UNROLL for (std::size_t i = 0; i < chains; ++i) {
      sums[i] += Simd::load(&weights[at + i * Simd::lanes]) * Simd::load(x + at + i * Simd::lanes);
    }
  }
  float sum = Simd::sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; at < weights.size(); ++at) sum += weights[at] * x[at];
  return sum;
}

/// Decodes a run of one row at a time and multiplies it by every token.
class Codec final : public PlainInputCodec {
 public:
  explicit Codec(const ExpertFormat& format) : format_(format) {}

  std::size_t books_bytes() const override {
    return lookup_count(format_) * byte_entries * format_.vec_dim * sizeof(float);
  }
  void prepare_books(std::span<const float> codebooks, std::byte* books) const override {
    std::ranges::copy(lookup_books(format_, codebooks), reinterpret_cast<float*>(books));
  }

  void matvec(const ExpertMatrix& w, RowRange range, const std::byte* books, std::span<const std::byte* const> tables,
              Rows y, std::byte* scratch) const override {
    matmul(w, range, books, tables, y, scratch);
  }

  void matmul(const ExpertMatrix& w, RowRange range, const std::byte* books, std::span<const std::byte* const> packed,
              Rows y, std::byte* scratch) const override {
    const std::size_t run_cols = 512 / format_.vec_dim * format_.vec_dim;
    for (std::size_t token = 0; token < packed.size(); ++token) std::fill_n(y[token].data(), range.count, 0.0F);
    for (std::size_t col = 0; col < w.cols; col += run_cols) {
      const std::span run(reinterpret_cast<float*>(scratch), std::min(run_cols, w.cols - col));
      for (std::size_t row = 0; row < range.count; ++row) {
        decode_row(format_, reinterpret_cast<const float*>(books), w, range.first + row, col, run);
        for (std::size_t token = 0; token < packed.size(); ++token) {
          y[token][row] += dot_weights(run, reinterpret_cast<const float*>(packed[token]) + col);
        }
      }
    }
  }

 private:
  ExpertFormat format_;
};

}  // namespace

std::unique_ptr<ExpertCodec> make_codec(const ExpertFormat& format) { return std::make_unique<Codec>(format); }

}  // namespace waste::kernels::portable
