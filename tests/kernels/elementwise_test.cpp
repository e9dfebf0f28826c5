#include <functional>
#include <numbers>

#include "kernels/float_kernels.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/kernels/buffers.hpp"

using namespace waste::kernels;
using namespace waste::test;

namespace {

constexpr std::size_t lengths_around_vectors[] = {1, 3, 4, 7, 8, 9, 15, 16, 17, 63, 64, 65, 200};

double exact_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// Computes b ← f(a, b) in place.
using Elementwise = std::function<void(const FloatKernels&, std::span<const float> a, std::span<float> b)>;

/// Accuracy over small and large arguments, independence of place, and that NaN is not lost.
void check_elementwise(const Elementwise& kernel, const std::function<double(double, double)>& exact) {
  for (const Isa isa : supported_isas()) {
    Noise noise;
    for (const float spread : {1e-3F, 1.0F, 12.0F, 300.0F}) {
      for (const std::size_t n : lengths_around_vectors) {
        const TestRows a(1, n, noise, spread);
        const TestRows b(1, n, noise, spread);
        const TestRows whole = b.copy();
        const TestRows singly = b.copy();
        kernel(float_kernels(isa), a[0], whole[0]);
        WorstError worst;
        for (std::size_t i = 0; i < n; ++i) {
          kernel(float_kernels(isa), a[0].subspan(i, 1), singly[0].subspan(i, 1));
          // A few roundings of the result, and of each argument.
          const double u = a.at(0, i);
          const double v = b.at(0, i);
          const double y = exact(u, v);
          const double moved = std::fabs(exact(u * (1 + 5e-7), v) - y) + std::fabs(exact(u, v * (1 + 5e-7)) - y);
          worst.add(whole.at(0, i), y, 1e-6 * std::fabs(y) + moved + 1e-30);
        }
        CAPTURE(isa_name(isa), spread, n);
        CHECK(worst.ratio <= 1);
        CHECK((singly == whole));
      }
    }
    const TestRows not_numbers(2, 1);
    kernel(float_kernels(isa), not_numbers[0], not_numbers[1]);
    CHECK(std::isnan(not_numbers.at(1, 0)));
  }
}

}  // namespace

TEST_CASE("scale and add_scaled are accurate") {
  check_elementwise([](auto& k, auto a, auto b) { k.scale(1.5F, a, b); }, [](double a, double) { return 1.5 * a; });
  check_elementwise([](auto& k, auto a, auto b) { k.add_scaled(-0.75F, a, b); },
                    [](double a, double b) { return b - 0.75 * a; });
}

TEST_CASE("sigmoid and its gate are accurate") {
  check_elementwise([](auto& k, auto, auto b) { k.sigmoid(b); }, [](double, double b) { return exact_sigmoid(b); });
  check_elementwise([](auto& k, auto a, auto b) { k.sigmoid_gate(a, b); },
                    [](double a, double b) { return b * exact_sigmoid(a); });
}

TEST_CASE("GELU is accurate") {
  check_elementwise([](auto& k, auto, auto b) { k.gelu_tanh(b); },
                    [](double, double x) {
                      const double u = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
                      return x / 2 * std::exp(std::fmin(u, 300)) / std::cosh(std::fmin(u, 300));  // 1 + tanh(u)
                    });
}

TEST_CASE("the gated activations are accurate") {
  check_elementwise([](auto& k, auto g, auto u) { k.activate({}, g, u, u); },
                    [](double g, double u) { return g * exact_sigmoid(g) * u; });
  check_elementwise(
      [](auto& k, auto g, auto u) { k.activate({Activation::Kind::situ, 4, 25}, g, u, u); },
      [](double g, double u) { return 4 * std::tanh(g / 4) * exact_sigmoid(g) * 25 * std::tanh(u / 25); });
  check_elementwise([](auto& k, auto g, auto u) { k.activate({Activation::Kind::situ, 1, 0}, g, u, u); },
                    [](double g, double u) { return std::tanh(g) * exact_sigmoid(g) * u; });
}

TEST_CASE("the clamped activations, gated GELU and the soft cap are accurate") {
  check_elementwise(
      [](auto& k, auto g, auto u) { k.activate({.kind = Activation::Kind::clamped_silu, .limit = 2}, g, u, u); },
      [](double g, double u) { return std::fmin(g * exact_sigmoid(g), 2) * std::clamp(u, -2.0, 2.0); });
  check_elementwise(
      [](auto& k, auto g, auto u) {
        k.activate({.kind = Activation::Kind::clamped_inputs, .limit = 3, .slope = 0.5F}, g, u, u);
      },
      [](double g, double u) {
        return std::fmin(g, 3) * exact_sigmoid(std::fmin(g, 3) / 2) * (std::clamp(u, -3.0, 3.0) + 1);
      });
  check_elementwise(
      [](auto& k, auto g, auto u) { k.activate({.kind = Activation::Kind::silu_of_clamped, .limit = 2}, g, u, u); },
      [](double g, double u) { return std::fmin(g, 2) * exact_sigmoid(std::fmin(g, 2)) * std::clamp(u, -2.0, 2.0); });
  check_elementwise([](auto& k, auto g, auto u) { k.activate({Activation::Kind::gelu}, g, u, u); },
                    [](double g, double u) {
                      return g * exact_sigmoid(std::sqrt(8 / std::numbers::pi) * (g + 0.044715 * g * g * g)) * u;
                    });
  check_elementwise([](auto& k, auto, auto x) { k.soft_cap(30, x); },
                    [](double, double x) { return 30 * std::tanh(x / 30); });
}

TEST_CASE("both forms of the delta rule's decay are accurate") {
  check_elementwise([](auto& k, auto bias, auto z) { k.delta_decay(1.5F, -5, bias, z); },
                    [](double bias, double z) { return std::exp(-5 * exact_sigmoid(1.5 * (z + bias))); });
  check_elementwise([](auto& k, auto bias, auto z) { k.delta_decay(1.5F, 0, bias, z); },
                    [](double bias, double z) { return std::exp(-1.5 * std::log1p(std::exp(z + bias))); });
}

TEST_CASE("dot and rms_norm agree with double precision") {
  Noise noise;
  for (const Isa isa : supported_isas()) {
    for (const std::size_t n : lengths_around_vectors) {
      const TestRows x(2, n, noise);
      double dot = 0;
      double squares = 0;
      for (std::size_t i = 0; i < n; ++i) {
        dot += double{x.at(0, i)} * x.at(1, i);
        squares += double{x.at(1, i)} * x.at(1, i);
      }
      CAPTURE(isa_name(isa), n);
      CHECK(std::fabs(float_kernels(isa).dot(x[0], x[1]) - dot) <= 1e-7 * n);
      const TestRows y = x.copy();
      float_kernels(isa).rms_norm(y[1], y[0], 0.01F, y[1]);
      WorstError worst;
      for (std::size_t i = 0; i < n; ++i)
        worst.add(y.at(1, i), x.at(0, i) * x.at(1, i) / std::sqrt(squares / n + 0.01), 1e-6);
      CHECK(worst.ratio <= 1);
    }
  }
}

TEST_CASE("softmax is accurate far from zero, and gives minus infinity no weight") {
  Noise noise;
  for (const Isa isa : supported_isas()) {
    for (const std::size_t n : {2, 7, 16, 17, 2100}) {
      for (const float centre : {-1000.0F, 1000.0F}) {
        const TestRows x(1, n, noise, 8, centre);
        x.at(0, 1) = -std::numeric_limits<float>::infinity();
        const TestRows y = x.copy();
        float_kernels(isa).softmax(y[0]);
        double total = 0;
        for (const double value : x[0]) total += std::exp(value - centre);
        WorstError worst;
        for (std::size_t i = 0; i < n; ++i) {
          const double exact = std::exp(double{x.at(0, i)} - centre) / total;
          worst.add(y.at(0, i), exact, 1e-6 * exact);
        }
        CAPTURE(isa_name(isa), n, centre);
        CHECK(worst.ratio <= 1);
      }
    }
  }
}

TEST_CASE("read_memory depends on every byte") {
  const GuardedBytes bytes(203);
  for (const Isa isa : supported_isas()) {
    std::size_t noticed = 0;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      const std::uint64_t before = float_kernels(isa).read_memory({bytes.data(), bytes.size()});
      bytes.data()[i] ^= std::byte{1};
      noticed += float_kernels(isa).read_memory({bytes.data(), bytes.size()}) != before;
    }
    CHECK(noticed == bytes.size());
  }
}
