// Runs a host's own MoE layer on the expert pipeline, and checks it against the same layer computed plainly.

#include <array>
#include <cmath>
#include <cstdio>
#include <exception>
#include <random>
#include <vector>
#include <waste/pipeline.hpp>

namespace {

constexpr std::size_t width = 64;  // also the intermediate width, so that the three matrices are alike
constexpr std::size_t code_bytes = width * width / 2;
constexpr std::size_t matrix_bytes = code_bytes + width * width / 32;

// Stands in for the host's storage: random MXFP4 codes, each matrix followed by its scales.
void read_expert(std::size_t bank, std::size_t expert, std::span<std::byte> record) {
  std::mt19937 random(bank * 1000 + expert);
  for (std::size_t i = 0; i < record.size(); ++i) {
    record[i] = static_cast<std::byte>(i % matrix_bytes < code_bytes ? random() : 122 + random() % 2);
  }
}

std::vector<float> multiply(const std::byte* matrix, const std::vector<float>& x) {
  constexpr std::array magnitudes{0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F};
  std::vector<float> y(width);
  for (std::size_t i = 0; i < width * width; ++i) {
    const int code = std::to_integer<int>(matrix[i / 2]) >> (i % 2 * 4);
    const float magnitude = std::ldexp(magnitudes[code & 7], std::to_integer<int>(matrix[code_bytes + i / 32]) - 127);
    y[i / width] += ((code & 8) != 0 ? -magnitude : magnitude) * x[i % width];
  }
  return y;
}

std::vector<float> plain_expert(std::size_t expert, const std::vector<float>& x) {
  std::vector<std::byte> record(3 * matrix_bytes);
  read_expert(0, expert, record);
  std::vector<float> hidden = multiply(&record[0], x);
  const std::vector<float> up = multiply(&record[matrix_bytes], x);
  for (std::size_t i = 0; i < width; ++i) hidden[i] *= up[i] / (1 + std::exp(-hidden[i]));
  return multiply(&record[2 * matrix_bytes], hidden);
}

}  // namespace

int main() try {
  waste::ExpertSet experts;
  experts.layout = {.encoding = waste::ExpertLayout::Encoding::mxfp4,
                    .width = width,
                    .intermediate = width,
                    .record_bytes = 3 * matrix_bytes,
                    .code_offsets = {0, matrix_bytes, 2 * matrix_bytes},
                    .scale_offsets = {code_bytes, matrix_bytes + code_bytes, 2 * matrix_bytes + code_bytes}};
  experts.banks = {{.experts = 16}};
  experts.top_k = 2;
  experts.read = read_expert;  // or name a file in each bank
  waste::ExpertPipeline pipeline(experts, {.budget_bytes = 256 << 20, .pipeline = {.threads = 2}});

  // What the host's attention and router would produce.
  std::vector<float> input(width);
  for (std::size_t i = 0; i < width; ++i) input[i] = std::sin(static_cast<float>(i));
  const std::array<std::uint32_t, 2> ids{11, 3};
  const std::array weights{0.75F, 0.25F};

  std::vector<float> output(width);
  pipeline.begin_step(1, waste::StepKind::decode);
  pipeline.forward({.bank = 0, .ids = ids, .weights = weights, .input = input, .output = output});

  const std::vector<float> first = plain_expert(ids[0], input);
  const std::vector<float> second = plain_expert(ids[1], input);
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < width; ++i) {
    const double expected = weights[0] * first[i] + weights[1] * second[i];
    error = std::hypot(error, output[i] - expected);
    size = std::hypot(size, expected);
  }
  std::printf("read %ju bytes of experts; relative error %.1e\n", std::uintmax_t{pipeline.stats().bytes_read},
              error / size);
  return error < 1e-3 * size ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
