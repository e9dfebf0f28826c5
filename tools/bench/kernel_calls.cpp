// Calls each integer product once, between two marks, for tools/bench/count-instructions. Prints a line for each:
// its weights times its tokens, and its name.

#include <cstdio>
#include <memory>
#include <vector>

#include "kernels/experts/expert_codec.hpp"
#include "kernels/trunk/trunk_kernels.hpp"

extern "C" [[gnu::noinline]] void start_count() { asm volatile(""); }
extern "C" [[gnu::noinline]] void end_count() { asm volatile("nop"); }

namespace waste::kernels {
namespace {

constexpr std::size_t rows = 64;
constexpr std::size_t cols = 2048;
constexpr std::size_t prompt_tokens = 24;
constexpr std::size_t most_input_bytes = std::size_t{1} << 16;

/// No kernel branches on its data, so that is all zeros.
struct alignas(64) Operands {
  std::byte scratch[TrunkKernels::scratch_bytes];
  std::byte codes[rows * cols];
  std::byte scales[rows * cols];
  std::byte books[most_input_bytes];
  std::byte inputs[prompt_tokens * most_input_bytes];
  float y[prompt_tokens * rows];
} operands;

template <class Product>
void mark_calls(const char* name, Product product) {
  for (const std::size_t tokens : {std::size_t{1}, std::size_t{4}, prompt_tokens}) {
    std::printf("%zu %s, %zu\n", rows * cols * tokens, name, tokens);
    start_count();
    product(tokens == prompt_tokens ? Arithmetic::matmul : Arithmetic::matvec, Rows{operands.y, tokens, rows, rows});
    end_count();
  }
}

void call_trunk(const char* name, TrunkFormat format) {
  const TrunkKernels& kernels = trunk_kernels(supported_isas().back());
  const TrunkMatrix w{{format, cols}, rows, operands.codes, operands.scales};
  mark_calls(name, [&](Arithmetic arithmetic, Rows y) {
    kernels.multiply(w, arithmetic, operands.inputs, y, operands.scratch);
  });
}

void call_expert(const char* name, const ExpertFormat& format) {
  const auto codec = make_expert_codec(format, supported_isas().back());
  const ExpertMatrix w{rows, cols, operands.codes, operands.scales};
  const std::vector<const std::byte*> inputs(prompt_tokens, operands.inputs);
  mark_calls(name, [&](Arithmetic arithmetic, Rows y) {
    const auto product = arithmetic == Arithmetic::matmul ? &ExpertCodec::matmul : &ExpertCodec::matvec;
    (*codec.*product)(w, {0, rows}, operands.books, std::span(inputs).first(y.count), y, operands.scratch);
  });
}

}  // namespace
}  // namespace waste::kernels

int main() {
  using namespace waste::kernels;
  call_trunk("4-bit trunk", TrunkFormat::q4g);
  call_trunk("8-bit trunk", TrunkFormat::q8g);
  call_expert("3-bit nibble", ExpertFormat::nibble(3));
  call_expert("vq3r", ExpertFormat::vq(3));
  call_expert("mxfp4", ExpertFormat::mxfp4());
  call_expert("int4", ExpertFormat::int4(32, NumberType::bf16));
}
