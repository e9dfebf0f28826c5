#include "kernels/experts/expert_codec.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "tests/helpers/catch.hpp"
#include "tests/kernels/buffers.hpp"

namespace waste::kernels {
namespace {

using Tokens = std::vector<std::vector<float>>;

/// A matrix whose codes are random bytes.
struct RandomExpert {
  ExpertFormat format;
  std::size_t rows;
  std::size_t cols;
  std::size_t slack = 0;  ///< bytes between the matrix and unreadable memory, which set its alignment
  std::mt19937 random{7};
  std::vector<float> codebooks;
  std::vector<std::byte> codes;
  std::vector<std::byte> scales;

  RandomExpert(const ExpertFormat& expert_format, std::size_t row_count, std::size_t col_count)
      : format(expert_format),
        rows(row_count),
        cols(col_count),
        codebooks(gaussian(format.codebook_values())),
        codes(format.code_bytes(rows, cols)),
        scales(format.scale_bytes(rows, cols)) {
    for (std::byte& code : codes) code = static_cast<std::byte>(random());
    // Like trained residual stages, each is smaller than the one before.
    for (std::size_t i = 0; i < codebooks.size(); ++i) {
      const std::size_t stage = i / (format.entries * format.vec_dim);
      codebooks[i] *= std::pow(0.93F, static_cast<float>(stage * format.index_bits));
    }
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const bool is_exponent = i % 2 == 1;
      const auto half_byte = is_exponent ? 0x28 + random() % 4 : random();
      scales[i] = static_cast<std::byte>(format.encoding == ExpertEncoding::mxfp4 ? 120 + random() % 4 : half_byte);
    }
    if (format.has_groups()) store_gaussian(format.scale_type, scales);
    if (format.encoding == ExpertEncoding::fp8) {
      std::ranges::replace_if(codes, is_fp8_nan, std::byte{1});
    } else if (format.holds_numbers()) {
      store_gaussian(format.number_type(), codes);
    }
  }

  void store_gaussian(NumberType type, std::span<std::byte> array) {
    const std::vector<float> values = gaussian(array.size() / number_bytes(type));
    for (std::size_t i = 0; i < values.size(); ++i) store_number(type, values[i], array.data(), i);
  }

  std::vector<float> gaussian(std::size_t count) {
    std::normal_distribution<float> normal;
    std::vector<float> values(count);
    for (float& value : values) value = normal(random);
    return values;
  }

  Tokens tokens(std::size_t count) {
    Tokens x;
    while (x.size() < count) x.push_back(gaussian(cols));
    return x;
  }

  std::vector<double> exact_products(const Tokens& x) const {
    std::vector<float> weights(rows * cols);
    dequantise(format, codebooks, {rows, cols, codes.data(), scales.data()}, weights);
    std::vector<double> y;
    for (const std::vector<float>& token : x) {
      const float* input = token.data();
      for (std::size_t row = 0; row < rows; ++row) {
        const float* weight = &weights[row * cols];
        double sum = 0;
        for (std::size_t col = 0; col < cols; ++col) sum += static_cast<double>(weight[col]) * input[col];
        y.push_back(sum);
      }
    }
    return y;
  }
};

/// One way to compute products.
struct CodecRoute {
  Isa isa;
  Arithmetic arithmetic;

  static std::vector<CodecRoute> all() {
    std::vector<CodecRoute> routes;
    for (const Isa isa : supported_isas()) {
      routes.push_back({isa, Arithmetic::matvec});
      routes.push_back({isa, Arithmetic::matmul});
    }
    return routes;
  }

  std::string name(const ExpertFormat& format) const {
    return std::string(isa_name(isa)) + (arithmetic == Arithmetic::matvec ? " matvec" : " matmul") + " of " +
           std::to_string(format.stages) + " stages, " + std::to_string(format.entries) + " entries, vec_dim " +
           std::to_string(format.vec_dim) + ", block " + std::to_string(format.index_block) + ", encoding " +
           std::to_string(static_cast<int>(format.encoding));
  }

  /// Of the error's norm over the product's: f32 rounding, or that of two 16-bit operands.
  double bound() const { return isa == Isa::portable ? 1e-6 : 3e-4; }

  /// [token][row], in calls of `call_rows` rows.
  std::vector<float> products(const RandomExpert& expert, const Tokens& x, std::size_t call_rows = 1024) const {
    static const test::GuardedBytes scratch(ExpertCodec::scratch_bytes);
    const test::GuardedBytes codes(expert.codes.size() + expert.slack);
    const test::GuardedBytes scales(expert.scales.size() + expert.slack);
    std::memcpy(codes.data(), expert.codes.data(), expert.codes.size());
    std::ranges::copy(expert.scales, scales.data());
    const ExpertMatrix w{expert.rows, expert.cols, codes.data(), scales.data()};
    const auto codec = make_expert_codec(expert.format, isa);
    REQUIRE((codec->books_bytes() | codec->table_bytes(w.cols) | codec->packed_bytes(w.cols)) % 64 == 0);
    const test::GuardedBytes books(codec->books_bytes());
    codec->prepare_books(expert.codebooks, books.data());
    std::deque<test::GuardedBytes> inputs;
    std::vector<const std::byte*> pointers;
    for (const std::vector<float>& token : x) {
      if (arithmetic == Arithmetic::matvec) {
        std::byte* table = inputs.emplace_back(codec->table_bytes(expert.cols)).data();
        // Tokens differ in their shares, and the last has one.
        for (std::size_t shares = x.size() - pointers.size(), share = shares; share > 0; --share) {
          codec->build_table_share(books.data(), token, {share - 1, shares}, table);
        }
      } else {
        codec->pack(token, inputs.emplace_back(codec->packed_bytes(expert.cols)).data());
      }
      pointers.push_back(inputs.back().data());
    }
    std::vector<float> values(x.size() * expert.rows, std::numeric_limits<float>::quiet_NaN());
    for (std::size_t first = 0; first < expert.rows; first += call_rows) {
      const RowRange range{first, std::min(call_rows, expert.rows - first)};
      const Rows y{&values[first], x.size(), range.count, expert.rows};
      if (arithmetic == Arithmetic::matmul) {
        codec->matmul(w, range, books.data(), pointers, y, scratch.data());
      } else {
        codec->matvec(w, range, books.data(), pointers, y, scratch.data());
      }
    }
    return values;
  }
};

void check_expert_products(const RandomExpert& expert, const Tokens& x) {
  const std::vector<double> exact = expert.exact_products(x);
  for (const CodecRoute& route : CodecRoute::all()) {
    INFO(route.name(expert.format) << ", " << expert.rows << " by " << expert.cols);
    const std::vector<float> y = route.products(expert, x);
    double error = 0;
    double size = 0;
    for (std::size_t i = 0; i < y.size(); ++i) {
      error += (y[i] - exact[i]) * (y[i] - exact[i]);
      size += exact[i] * exact[i];
    }
    CHECK(std::sqrt(error / size) < route.bound());
    CHECK(std::ranges::equal(route.products(expert, {x.front()}), std::span(y).first(expert.rows)));
  }
}

constexpr ExpertFormat vq4p_format{ExpertEncoding::vq, 4, 8, 64, 6, 64};

std::vector<ExpertFormat> main_expert_formats() {
  return {ExpertFormat::vq(3), vq4p_format, ExpertFormat::nibble(3), ExpertFormat::mxfp4()};
}

std::vector<ExpertFormat> with_published_formats(std::vector<ExpertFormat> formats) {
  formats.insert(formats.end(), {ExpertFormat::floats(NumberType::bf16), ExpertFormat::fp8(128, 64),
                                 ExpertFormat::int4(32, NumberType::bf16)});
  return formats;
}

TEST_CASE("expert products match the weights for every type of number and size of group") {
  for (const ExpertFormat& format :
       {ExpertFormat::floats(NumberType::bf16), ExpertFormat::floats(NumberType::f16),
        ExpertFormat::floats(NumberType::f32), ExpertFormat::fp8(128, 128), ExpertFormat::fp8(2, 7),
        ExpertFormat::fp8(1, 1 << 20), ExpertFormat::int4(32, NumberType::bf16),
        ExpertFormat::int4(32, NumberType::f32), ExpertFormat::int4(96, NumberType::f16),
        ExpertFormat::int4(16, NumberType::bf16)}) {
    for (const auto& [rows, cols] : {std::pair<std::size_t, std::size_t>{131, 75}, {7, 704}, {3, 2880}, {2, 8300}}) {
      RandomExpert expert(format, rows, cols / format.vec_dim * format.vec_dim);
      check_expert_products(expert, expert.tokens(5));
    }
  }
}

TEST_CASE("expert products match the weights for every stage count") {
  std::vector<ExpertFormat> formats = {vq4p_format};
  for (std::size_t bits = 1; bits <= 8; ++bits) formats.push_back(ExpertFormat::vq(bits));
  for (std::size_t bits = 2; bits <= 8; ++bits) formats.push_back(ExpertFormat::nibble(bits));
  for (const ExpertFormat& format : formats) {
    RandomExpert expert(format, 70, 152);
    check_expert_products(expert, expert.tokens(2));
  }
}

TEST_CASE("expert products match the weights for unusual vq cells") {
  for (const ExpertFormat& format :
       {ExpertFormat{ExpertEncoding::vq, 3, 8, 200, 8, 64}, ExpertFormat{ExpertEncoding::vq, 5, 8, 100, 8, 64},
        ExpertFormat{ExpertEncoding::vq, 3, 8, 256, 8, 0}, ExpertFormat{ExpertEncoding::vq, 4, 4, 64, 6, 0},
        ExpertFormat{ExpertEncoding::vq, 2, 1, 17, 8, 64}, ExpertFormat{ExpertEncoding::vq, 1, 7, 256, 8, 0},
        ExpertFormat{ExpertEncoding::vq, 8, 64, 31, 8, 64}}) {
    RandomExpert expert(format, 67, (520 / format.vec_dim + 1) * format.vec_dim);
    check_expert_products(expert, expert.tokens(2));
  }
}

TEST_CASE("expert products match the weights for shapes around the tile sizes") {
  for (const ExpertFormat& format : main_expert_formats()) {
    for (const auto& [rows, vectors] : {std::pair{3, 1}, {64, 8}, {63, 7}, {321, 9}, {5, 18}}) {
      RandomExpert expert(format, rows, vectors * format.vec_dim);
      check_expert_products(expert, expert.tokens(7));
    }
  }
}

TEST_CASE("expert products match the weights for inputs with outliers") {
  for (const ExpertFormat& format : main_expert_formats()) {
    RandomExpert expert(format, 64, 2304);
    Tokens x = expert.tokens(2);
    x[0][5] = 100;
    x[1][2000] = -100;
    check_expert_products(expert, x);
  }
}

TEST_CASE("an outlier in an expert's input does not coarsen the columns far from it") {
  for (const ExpertFormat& format : main_expert_formats()) {
    // The first 64 columns have weights of zero, so that the outlier's own product does not hide the error.
    RandomExpert expert(format, 64, 256);
    for (std::size_t stage = 0; stage < format.stages; ++stage)
      std::fill_n(&expert.codebooks[stage * format.entries * 8], 8, 0.0F);
    if (format.encoding == ExpertEncoding::mxfp4) {
      for (std::size_t row = 0; row < 64; ++row) std::fill_n(&expert.codes[row * 128], 32, std::byte{0});
    } else {
      std::fill_n(expert.codes.begin(), format.code_bytes(64, 64), std::byte{0});
    }
    Tokens x = expert.tokens(1);
    x[0][5] = 1e4F;
    check_expert_products(expert, x);
  }
}

TEST_CASE("expert products hold their accuracy for very small and very large inputs") {
  for (const ExpertFormat& format : with_published_formats(main_expert_formats())) {
    for (const float size : {1e-15F, 1e15F}) {
      RandomExpert expert(format, 64, 128);
      Tokens x = expert.tokens(1);
      for (float& value : x[0]) value *= size;
      std::fill_n(x[0].begin(), 64, 0.0F);
      check_expert_products(expert, x);
    }
  }
}

TEST_CASE("expert products do not overflow when every weight is the largest and lines up with the input") {
  std::vector<ExpertFormat> formats = main_expert_formats();
  formats.push_back(ExpertFormat::nibble(8));
  formats.push_back(ExpertFormat::int4(32, NumberType::f32));
  for (const ExpertFormat& format : formats) {
    RandomExpert expert(format, 64, 128);
    std::ranges::fill(expert.codebooks, 1.0F);
    std::ranges::fill(expert.codes, format.has_groups() ? std::byte{0} : std::byte{0x77});
    Tokens x = {std::vector(128, 3.0F), std::vector(128, -3.0F)};
    check_expert_products(expert, x);
    // Some kernels take over from four tokens on.
    x.insert(x.end(), {std::vector(128, 0.1F), std::vector(128, -70.0F)});
    check_expert_products(expert, x);
  }
}

TEST_CASE("a token's expert product does not depend on other tokens, row ranges or alignment") {
  for (const ExpertFormat& format : with_published_formats(main_expert_formats())) {
    for (const CodecRoute& route : CodecRoute::all()) {
      INFO(route.name(format));
      RandomExpert expert(format, 330, 288);
      const Tokens x = expert.tokens(13);
      const std::vector<float> together = route.products(expert, x);
      expert.slack = 7;
      CHECK(route.products(expert, x, 64) == together);
      for (const std::ptrdiff_t count : {1, 2, 3, 4, 7, 8}) {
        const std::vector<float> last(together.end() - count * 330, together.end());
        CHECK(route.products(expert, Tokens(x.end() - count, x.end()), 192) == last);
      }
    }
  }
}

TEST_CASE("each token's expert product has the bits that it has alone, in every format") {
  std::vector<ExpertFormat> formats = with_published_formats(main_expert_formats());
  formats.insert(formats.end(), {ExpertFormat::vq(2), ExpertFormat::vq(5), ExpertFormat::nibble(2),
                                 ExpertFormat::nibble(8), ExpertFormat::floats(NumberType::f16),
                                 ExpertFormat::floats(NumberType::f32), ExpertFormat::int4(128, NumberType::f16)});
  for (const ExpertFormat& format : formats) {
    RandomExpert expert(format, 5, 608);
    const Tokens x = expert.tokens(8);
    for (const Isa isa : supported_isas()) {
      const CodecRoute route{isa, Arithmetic::matvec};
      std::vector<float> alone;
      for (auto token = x.begin(); token != x.end(); ++token) {
        const std::vector<float> y = route.products(expert, {*token});
        alone.insert(alone.end(), y.begin(), y.end());
        INFO(route.name(format) << ", tokens: " << token + 1 - x.begin());
        CHECK(route.products(expert, Tokens(x.begin(), token + 1)) == alone);
      }
    }
  }
}

TEST_CASE("expert products match the weights for more tokens than one pass takes") {
  RandomExpert nibble(ExpertFormat::nibble(3), 66, 16);
  check_expert_products(nibble, nibble.tokens(301));
  RandomExpert mxfp4(ExpertFormat::mxfp4(), 5, 32);
  check_expert_products(mxfp4, mxfp4.tokens(515));
}

TEST_CASE("an input that is not finite spoils its own expert product and no other") {
  for (const ExpertFormat& format : with_published_formats(main_expert_formats())) {
    for (const CodecRoute& route : CodecRoute::all()) {
      INFO(route.name(format));
      RandomExpert expert(format, 64, 96);
      Tokens x = expert.tokens(3);
      x[0][3] = std::numeric_limits<float>::quiet_NaN();
      x[1][70] = std::numeric_limits<float>::infinity();
      const std::vector<float> y = route.products(expert, x);
      CHECK(std::none_of(y.begin(), y.end() - 64, [](float value) { return std::isfinite(value); }));
      CHECK(std::vector(y.end() - 64, y.end()) == route.products(expert, {x[2]}));
    }
  }
}

TEST_CASE("an expert's scale that is not finite spoils its own row and no other") {
  for (const ExpertFormat& format : main_expert_formats()) {
    for (const CodecRoute& route : CodecRoute::all()) {
      INFO(route.name(format));
      RandomExpert expert(format, 20, 96);
      expert.scales[1] = std::byte{0xFF};
      const std::vector<float> y = route.products(expert, expert.tokens(1));
      CHECK_FALSE(std::isfinite(y[0]));
      CHECK(std::all_of(y.begin() + 1, y.end(), [](float value) { return std::isfinite(value); }));
    }
  }
}

}  // namespace
}  // namespace waste::kernels
