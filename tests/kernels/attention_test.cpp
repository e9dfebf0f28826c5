#include <deque>
#include <vector>

#include "kernels/float_kernels.hpp"
#include "kernels/half.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/kernels/buffers.hpp"

using namespace waste::kernels;
using namespace waste::test;

namespace {

struct AttentionShape {
  std::size_t queries, positions, key_width, value_width;
  std::size_t value_offset;  ///< 0 for latent attention
  std::size_t window = 0;
  bool has_sinks = false;
};

struct Method {
  Isa isa;
  bool in_spans;

  static std::vector<Method> all() {
    std::vector<Method> methods;
    for (const Isa isa : supported_isas()) methods.insert(methods.end(), {{isa, false}, {isa, true}});
    return methods;
  }
};

/// A cache whose values f16 holds exactly, in both precisions.
class AttentionCase {
 public:
  AttentionCase(AttentionShape shape, Noise& noise)
      : queries(shape.queries, shape.key_width, noise),
        shape_(shape),
        scale_(8 / std::sqrt(static_cast<float>(shape.key_width))),
        cache_(shape.positions, std::max(shape.key_width, shape.value_offset + shape.value_width)),
        halves_(2 * ((cache_.count - 1) * cache_.stride + cache_.width)) {
    for (std::size_t p = 0; p < cache_.count; ++p) {
      for (std::size_t c = 0; c < cache_.width; ++c) set(p, c, noise.uniform());
    }
    // Pairs of queries see the same positions, as the heads of a token do.
    for (std::size_t q = 0; q < shape.queries; ++q) {
      visible.push_back(q == 0 ? shape.positions : q % 2 == 1 ? 1 + noise.bits() % shape.positions : visible.back());
      if (shape.has_sinks) sinks_.push_back(4 * noise.uniform());
    }
  }

  void set(std::size_t position, std::size_t column, float value) {
    const std::uint16_t half = to_half(value);
    cache_.at(position, column) = from_half(half);
    std::memcpy(halves_.data() + 2 * (position * cache_.stride + column), &half, 2);
  }

  /// The positions are given in runs of `run_length`.
  void attend(Method method, bool is_f16, std::size_t first, Rows out, std::size_t run_length = 1000) const {
    static const GuardedBytes scratch(FloatKernels::scratch_bytes);
    const std::size_t size = is_f16 ? 2 : 4;
    const std::byte* all = is_f16 ? halves_.data() : reinterpret_cast<const std::byte*>(cache_.data);
    std::vector<KeysAndValues> runs;
    for (std::size_t p = 0; p < cache_.count; p += run_length) {
      const std::byte* keys = all + p * size * cache_.stride;
      runs.push_back({keys, keys + size * shape_.value_offset, size * cache_.stride,
                      std::min(run_length, cache_.count - p), is_f16, p});
    }
    Visible seen{std::span(visible).subspan(first, out.count), shape_.window};
    if (shape_.has_sinks) seen.sinks = std::span(sinks_).subspan(first, out.count);
    const FloatKernels& floats = float_kernels(method.isa);
    if (!method.in_spans) return floats.attend(queries.rows(first, out.count), seen, runs, scale_, out, scratch.data());

    std::deque<TestRows> parts;
    for (std::size_t span = 0; span * FloatKernels::attention_span < cache_.count; ++span) {
      floats.attend_span(queries.rows(first, out.count), seen, runs, scale_, span,
                         parts.emplace_back(out.count, out.width + SoftmaxPart::floats), scratch.data());
      REQUIRE(parts.back().gaps_untouched());
    }
    for (std::size_t q = 0; q < out.count; ++q) {
      double total = shape_.has_sinks ? std::exp(double{seen.sinks[q]}) : 0;
      std::vector<double> sums(out.width);
      for (const TestRows& part : parts) {
        const double weight = std::exp(double{SoftmaxPart::of(part[q]).largest});
        total += weight * SoftmaxPart::of(part[q]).total;
        for (std::size_t c = 0; c < out.width; ++c) sums[c] += weight * part.at(q, c);
      }
      for (std::size_t c = 0; c < out.width; ++c) out[q][c] = total == 0 ? 0 : static_cast<float>(sums[c] / total);
    }
  }

  std::vector<double> exact(std::size_t q) const {
    std::vector<double> result(shape_.value_width);
    double* sums = result.data();
    const float* query = &queries.at(q, 0);
    double total = shape_.has_sinks ? std::exp(double{sinks_[q]}) : 0;
    const std::size_t first = shape_.window != 0 && visible[q] > shape_.window ? visible[q] - shape_.window : 0;
    for (std::size_t p = first; p < visible[q]; ++p) {
      const float* row = &cache_.at(p, 0);
      double score = 0;
      for (std::size_t c = 0; c < shape_.key_width; ++c) score += double{query[c]} * row[c];
      const double weight = std::exp(scale_ * score);
      for (std::size_t c = 0; c < shape_.value_width; ++c) sums[c] += weight * row[shape_.value_offset + c];
      total += weight;
    }
    for (double& value : result) value /= total;
    return result;
  }

  TestRows queries;
  std::vector<std::uint32_t> visible;

 private:
  AttentionShape shape_;
  float scale_;
  TestRows cache_;
  GuardedBytes halves_;
  std::vector<float> sinks_;
};

}  // namespace

TEST_CASE("attention agrees with double precision, and a query's result is the same alone, in runs and from f16") {
  Noise noise;
  for (const AttentionShape shape : {AttentionShape{1, 1, 1, 1, 1},
                                     {3, 97, 64, 64, 64},
                                     {17, 200, 15, 33, 15},
                                     {70, 110, 20, 17, 0},
                                     {5, 96, 9, 20, 0},
                                     {2, 100, 576, 512, 0},
                                     {2, 26, 4096, 4096, 0},
                                     {35, 2, 2100, 3, 0},
                                     {4, 5, 8, 8, 8, 1},
                                     {3, 210, 16, 16, 16, 150, true},
                                     {70, 300, 15, 9, 15, 37, true},
                                     {9, 200, 20, 17, 0, 100},
                                     {6, 100, 8, 8, 8, 0, true},
                                     {8, 1100, 64, 64, 64},
                                     {7, 1300, 20, 17, 0, 600, true}}) {
    const AttentionCase attention(shape, noise);
    std::vector<std::vector<double>> exact(shape.queries);
    for (std::size_t q = 0; q < shape.queries; ++q) exact[q] = attention.exact(q);
    for (const Method method : Method::all()) {
      const TestRows together(shape.queries, shape.value_width);
      const TestRows alone(shape.queries, shape.value_width);
      attention.attend(method, false, 0, together);
      WorstError worst;
      for (std::size_t q = 0; q < shape.queries; ++q) {
        attention.attend(method, true, q, alone.rows(q, 1), 1 + 7 * q);
        // A score's rounding error grows as the root of its number of terms.
        const double allowed = 1e-6 + 3e-7 * std::sqrt(shape.key_width);
        for (std::size_t c = 0; c < shape.value_width; ++c) worst.add(together.at(q, c), exact[q][c], allowed);
      }
      CAPTURE(isa_name(method.isa), method.in_spans, shape.queries, shape.positions, shape.key_width, shape.window);
      CHECK(worst.ratio <= 1);
      CHECK((alone == together));
      CHECK(together.gaps_untouched());
    }
  }
}

TEST_CASE("a hidden position cannot reach a query, even as NaN") {
  for (const Method method : Method::all()) {
    Noise noise;
    AttentionCase attention({3, 10, 16, 16, 0}, noise);
    attention.visible = {9, 0, 10};
    const TestRows before(3, 16);
    const TestRows after(3, 16);
    attention.attend(method, false, 0, before);
    attention.set(9, 0, std::numeric_limits<float>::quiet_NaN());
    attention.attend(method, false, 0, after);
    CAPTURE(isa_name(method.isa), method.in_spans);
    CHECK(std::ranges::equal(after[0], before[0]));
    CHECK(std::ranges::count(after[1], 0.0F) == 16);
    CHECK(std::isnan(after.at(2, 5)));
  }
}

TEST_CASE("a position that has left a query's window cannot reach it, even as NaN") {
  for (const Method method : Method::all()) {
    Noise noise;
    AttentionCase attention({2, 10, 16, 16, 0, 4}, noise);
    attention.visible = {10, 9};
    const TestRows before(2, 16);
    const TestRows after(2, 16);
    attention.attend(method, false, 0, before);
    attention.set(5, 0, std::numeric_limits<float>::quiet_NaN());
    attention.attend(method, false, 0, after);
    CAPTURE(isa_name(method.isa), method.in_spans);
    CHECK(std::ranges::equal(after[0], before[0]));
    CHECK(std::isnan(after.at(1, 5)));
  }
}
