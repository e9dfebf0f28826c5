#include "cli/measure/workbench.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "convert/encoder/noise.hpp"
#include "kernels/experts/expert_codec.hpp"
#include "kernels/float_kernels.hpp"
#include "kernels/trunk/trunk_kernels.hpp"
#include "support/sizes.hpp"

namespace waste::measure {
namespace {

using kernels::Arithmetic;

constexpr std::size_t read_task_bytes = 2 * mib;
constexpr std::size_t trunk_cols = 4096;
constexpr std::size_t trunk_task_rows = 256;
/// As for int4 with 16-bit scales. Formats with more are timed with this many.
constexpr std::size_t code_bytes_per_scale_byte = 8;
/// An ordinary value as every byte of any float, and as an mxfp4 exponent. Subnormals would be slow.
constexpr int scale_byte = 0x3c;
constexpr std::size_t worker_scratch_bytes =
    std::max(kernels::TrunkKernels::scratch_bytes, kernels::ExpertCodec::scratch_bytes);

std::vector<float> wavy_values(std::size_t count) {
  std::vector<float> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(i));
  return values;
}

io::Memory touched(std::size_t bytes, int value = 0) {
  io::Memory memory(std::max<std::size_t>(bytes, 1), io::Memory::Pages::huge);
  std::memset(memory.data(), value, memory.size());
  return memory;
}

/// With groups widened until the scales fit in their share.
kernels::ExpertFormat timed_format(kernels::ExpertFormat format) {
  while (format.has_groups() && 8 * kernels::number_bytes(format.scale_type) * code_bytes_per_scale_byte >
                                    format.group_cols * format.bits_per_weight()) {
    format.group_cols *= 2;
  }
  return format;
}

}  // namespace

struct Workbench::Expert {
  Expert(const kernels::ExpertFormat& format, container::ExpertShape shape, kernels::Isa isa)
      : codec(kernels::make_expert_codec(timed_format(format), isa)),
        books(touched(codec->books_bytes())),
        widest(std::max(shape.width, shape.intermediate)),
        matrix_bytes(round_up(std::max(format.code_bytes(shape.intermediate, shape.width),
                                       format.code_bytes(shape.width, shape.intermediate)),
                              64)) {
    codec->prepare_books(wavy_values(format.codebook_values()), books.data());
  }

  std::unique_ptr<kernels::ExpertCodec> codec;
  io::Memory books;
  std::size_t widest;
  std::size_t matrix_bytes;
};

Workbench::Workbench(const PipelineOptions& options, std::size_t bytes)
    : runtime_(options),
      codes_(round_up(bytes, read_task_bytes), io::Memory::Pages::huge),
      scales_(touched(codes_.size() / code_bytes_per_scale_byte + mib, scale_byte)),
      scratch_(touched(threads() * worker_scratch_bytes)) {
  seconds_for(codes_.size() / read_task_bytes, [&](std::size_t task, std::size_t) {
    encoder::Noise noise(task);
    auto* words = reinterpret_cast<std::uint64_t*>(codes_.data() + task * read_task_bytes);
    // With these bits, no bf16 or f32 in the noise is subnormal.
    for (std::size_t i = 0; i < read_task_bytes / sizeof(*words); ++i) words[i] = noise.next() | 0x0100010001000100U;
  });
}

double Workbench::seconds_for(std::size_t tasks, pipeline::FunctionRef<void(std::size_t, std::size_t)> body) {
  double seconds = 0;
  runtime_.executor().run([&] {
    const auto start = pipeline::Clock::now();
    runtime_.executor().parallel_for(tasks, body);
    seconds = pipeline::seconds(pipeline::Clock::now() - start);
  });
  return seconds;
}

/// A batch has far more to compute for each byte, so it covers less.
std::size_t Workbench::tasks_for(std::size_t task_bytes, std::size_t tokens) const {
  return round_up(divide_up(codes_.size(), task_bytes * divide_up(tokens, 4)), threads());
}

kernels::ExpertMatrix Workbench::noise(std::size_t task, std::size_t task_bytes, std::size_t rows,
                                       std::size_t cols) const {
  const std::size_t offset = task % (codes_.size() / task_bytes) * task_bytes;
  return {rows, cols, codes_.data() + offset, scales_.data() + offset / code_bytes_per_scale_byte};
}

std::byte* Workbench::scratch(std::size_t worker) const { return scratch_.data() + worker * worker_scratch_bytes; }

double Workbench::read_bytes_per_s() {
  const kernels::FloatKernels& floats = kernels::float_kernels(kernels::supported_isas().back());
  const double seconds = seconds_for(codes_.size() / read_task_bytes, [&](std::size_t task, std::size_t) {
    floats.read_memory(codes_.bytes().subspan(task * read_task_bytes, read_task_bytes));
  });
  return static_cast<double>(codes_.size()) / seconds;
}

double Workbench::trunk_weights_per_s(const kernels::RowFormat& row, Arithmetic arithmetic, std::size_t tokens) {
  const kernels::TrunkKernels& trunk = kernels::trunk_kernels(isa());
  const std::size_t packed_bytes = trunk.packed_bytes(row, arithmetic);
  const io::Memory packed(tokens * packed_bytes);
  const std::vector<float> x = wavy_values(row.cols);
  for (std::size_t token = 0; token < tokens; ++token)
    trunk.pack(row, arithmetic, x, packed.data() + token * packed_bytes);
  std::vector<float> y(threads() * tokens * trunk_task_rows);

  const std::size_t task_bytes = trunk_task_rows * row.code_bytes();
  const std::size_t tasks = tasks_for(task_bytes, tokens);
  const double seconds = seconds_for(tasks, [&](std::size_t task, std::size_t worker) {
    const kernels::ExpertMatrix w = noise(task, task_bytes, trunk_task_rows, row.cols);
    trunk.multiply({row, w.rows, w.codes, w.scales}, arithmetic, packed.data(),
                   {&y[worker * tokens * w.rows], tokens, w.rows, w.rows}, scratch(worker));
  });
  return static_cast<double>(tasks * trunk_task_rows * row.cols) / seconds;
}

double Workbench::trunk_matvec_bytes_per_s(kernels::TrunkFormat format) {
  const kernels::RowFormat row{format, trunk_cols};
  return trunk_weights_per_s(row, Arithmetic::matvec, 1) * static_cast<double>(row.code_bytes() + row.scale_bytes()) /
         trunk_cols;
}

double Workbench::trunk_matmul_per_s(kernels::TrunkFormat format, std::size_t tokens) {
  return trunk_weights_per_s({format, trunk_cols}, Arithmetic::matmul, tokens) * static_cast<double>(tokens);
}

double Workbench::expert_matvec_weights_per_s(const kernels::ExpertFormat& format, container::ExpertShape shape) {
  const Expert expert(format, shape, isa());
  const kernels::ExpertCodec& codec = *expert.codec;
  const std::vector<float> x = wavy_values(expert.widest);
  const io::Memory input_table = touched(codec.table_bytes(shape.width));
  codec.build_table(expert.books.data(), std::span(x).first(shape.width), input_table.data());
  const io::Memory hidden_tables = touched(threads() * codec.table_bytes(shape.intermediate));
  std::vector<float> y(threads() * expert.widest);

  const std::size_t tasks = tasks_for(3 * expert.matrix_bytes, 1);
  const double seconds = seconds_for(tasks, [&](std::size_t task, std::size_t worker) {
    const auto multiply = [&](std::size_t kind, std::size_t rows, std::size_t cols, const std::byte* table) {
      codec.matvec(noise(3 * task + kind, expert.matrix_bytes, rows, cols), {0, rows}, expert.books.data(), {&table, 1},
                   {&y[worker * expert.widest], 1, rows, rows}, scratch(worker));
    };
    multiply(0, shape.intermediate, shape.width, input_table.data());
    multiply(1, shape.intermediate, shape.width, input_table.data());
    std::byte* hidden_table = hidden_tables.data() + worker * codec.table_bytes(shape.intermediate);
    codec.build_table(expert.books.data(), std::span(x).first(shape.intermediate), hidden_table);
    multiply(2, shape.width, shape.intermediate, hidden_table);
  });
  return static_cast<double>(tasks * 3 * shape.width * shape.intermediate) / seconds;
}

double Workbench::expert_matmul_per_s(const kernels::ExpertFormat& format, container::ExpertShape shape,
                                      std::size_t tokens) {
  const Expert expert(format, shape, isa());
  const std::size_t packed_bytes = expert.codec->packed_bytes(shape.width);
  const io::Memory packed(tokens * packed_bytes);
  const std::vector<float> x = wavy_values(shape.width);
  std::vector<const std::byte*> inputs(tokens);
  for (std::size_t token = 0; token < tokens; ++token) {
    expert.codec->pack(x, packed.data() + token * packed_bytes);
    inputs[token] = packed.data() + token * packed_bytes;
  }
  const std::size_t rows = shape.intermediate;
  std::vector<float> y(threads() * tokens * rows);

  const std::size_t tasks = tasks_for(expert.matrix_bytes, tokens);
  const double seconds = seconds_for(tasks, [&](std::size_t task, std::size_t worker) {
    expert.codec->matmul(noise(task, expert.matrix_bytes, rows, shape.width), {0, rows}, expert.books.data(), inputs,
                         {&y[worker * tokens * rows], tokens, rows, rows}, scratch(worker));
  });
  return static_cast<double>(tasks * tokens * rows * shape.width) / seconds;
}

std::size_t uncached_bytes(std::size_t threads, std::uint64_t most_bytes) {
  return std::min(std::max(256 * mib, threads * 32 * mib), most_bytes);
}

double median_of(std::size_t passes, pipeline::FunctionRef<double()> measure) {
  std::vector<double> values(passes);
  std::ranges::generate(values, measure);
  std::ranges::sort(values);
  return values[passes / 2];
}

}  // namespace waste::measure
