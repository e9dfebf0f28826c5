#include <vector>

#include "kernels/float_kernels.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/kernels/buffers.hpp"

using namespace waste::kernels;
using namespace waste::test;

namespace {

struct DeltaCase {
  static constexpr std::size_t positions = 6;

  DeltaCase(std::size_t d, Noise& noise)
      : q(positions, d, noise, 1 / std::sqrt(static_cast<float>(d))),
        k(positions, d, noise, 1 / std::sqrt(static_cast<float>(d))),
        v(positions, d, noise),
        decay(positions, d, noise, 0.4F, 0.6F),
        beta(positions, 1, noise, 0.5F, 0.5F),
        state(1, d * d, noise) {}

  DeltaRuleInputs inputs(std::size_t first, std::size_t n) const {
    return {q.rows(first, n), k.rows(first, n), v.rows(first, n), decay.rows(first, n), beta.rows(first, n)};
  }

  /// The outputs, then the final state.
  std::vector<double> exact() const {
    const std::size_t d = q.width;
    std::vector<double> result(positions * d);
    result.insert(result.end(), state.data, state.data + d * d);
    double* s = &result[positions * d];
    for (std::size_t t = 0; t < positions; ++t) {
      for (std::size_t j = 0; j < d; ++j) {
        double error = v.at(t, j);
        for (std::size_t i = 0; i < d; ++i) error -= (s[i * d + j] *= decay.at(t, i)) * k.at(t, i);
        for (std::size_t i = 0; i < d; ++i) s[i * d + j] += beta.at(t, 0) * error * k.at(t, i);
        for (std::size_t i = 0; i < d; ++i) result[t * d + j] += s[i * d + j] * q.at(t, i);
      }
    }
    return result;
  }

  TestRows q, k, v, decay, beta, state;
};

}  // namespace

TEST_CASE("the delta rule agrees with double precision, however the positions are divided") {
  Noise noise;
  for (const std::size_t d : {1, 5, 16, 23, 85, 128}) {
    const Noise start = noise;
    const DeltaCase head(d, noise);
    const std::vector<double> exact = head.exact();
    for (const Isa isa : supported_isas()) {
      const TestRows state = head.state.copy();
      const TestRows out(DeltaCase::positions, d);
      float_kernels(isa).delta_rule(head.inputs(0, out.count), state[0], out);
      WorstError worst;
      for (std::size_t i = 0; i < out.count * d; ++i) worst.add(out.at(i / d, i % d), exact[i], 1e-6);
      for (std::size_t i = 0; i < d * d; ++i) worst.add(state.at(0, i), exact[out.count * d + i], 1e-6);
      CAPTURE(isa_name(isa), d);
      CHECK(worst.ratio <= 1);

      Noise same = start;
      const DeltaCase in_place(d, same);
      for (std::size_t first = 0, n = 0; first < out.count; first += n++) {
        float_kernels(isa).delta_rule(in_place.inputs(first, n), in_place.state[0], in_place.v.rows(first, n));
      }
      CHECK((in_place.v == out));
      CHECK((in_place.state == state));
    }
  }
}

TEST_CASE("the short convolution agrees with double precision and carries its history") {
  constexpr std::size_t positions = 7;
  Noise noise;
  for (const Isa isa : supported_isas()) {
    for (const std::size_t size : {1, 2, 4, 9}) {
      for (const std::size_t width : {1, 16, 37}) {
        const TestRows taps(size, width, noise);
        const TestRows inputs(size - 1 + positions, width, noise);
        const TestRows work = inputs.copy();
        const Rows history = work.rows(0, size - 1);
        const Rows x = work.rows(size - 1, positions);
        float_kernels(isa).short_convolution(taps, history, x.rows(0, 2));
        float_kernels(isa).short_convolution(taps, history, x.rows(2, positions - 2));
        WorstError worst;
        for (std::size_t c = 0; c < width; ++c) {
          for (std::size_t t = 0; t < positions; ++t) {
            double sum = 0;
            for (std::size_t j = 0; j < size; ++j) sum += double{taps.at(j, c)} * inputs.at(t + j, c);
            worst.add(x[t][c], sum / (1 + std::exp(-sum)), 2e-6);
          }
          for (std::size_t j = 0; j + 1 < size; ++j) worst.add(history[j][c], inputs.at(positions + j, c), 0);
        }
        CAPTURE(isa_name(isa), size, width);
        CHECK(worst.ratio <= 1);
        CHECK(work.gaps_untouched());
      }
    }
  }
}
