#include "pipeline/validation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "pipeline/fetch/drives.hpp"

namespace waste::pipeline {
namespace {

template <class... Args>
void demand_that(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) throw std::invalid_argument(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace

void validate(const PipelineOptions& options) {
  demand_that(options.io_depth >= 1 && options.io_depth <= io::max_depth, "the I/O depth must be 1 to {}, not {}",
              io::max_depth, options.io_depth);
  demand_that(options.io_threads >= 1 && options.io_threads <= io::max_depth,
              "the I/O threads must number 1 to {}, not {}", io::max_depth, options.io_threads);
  demand_that(options.fetch_queue >= 1, "the fetch queue needs a depth of at least 1");
  demand_that(options.ready_queue >= 1, "the ready queue needs a depth of at least 1");
  demand_that(options.merge_queue >= 1, "the merge queue needs a depth of at least 1");
}

void validate(const Shape& shape) {
  if (shape.bank_experts.empty()) return;
  demand_that(shape.top_k >= 1 && shape.top_k <= std::ranges::min(shape.bank_experts),
              "top_k must be 1 to the {} experts of a bank, not {}", std::ranges::min(shape.bank_experts), shape.top_k);
  const std::size_t unit = shape.format.vec_dim;
  for (const Matrix matrix : {gate_matrix, up_matrix, down_matrix}) {
    const std::size_t rows = shape.rows(matrix);
    const std::size_t cols = shape.cols(matrix);
    demand_that(unit > 0 && cols > 0 && cols % unit == 0, "an expert's widths must be multiples of {}, not {}", unit,
                cols);
    const auto fits = [&](std::size_t offset, std::size_t bytes) {
      return offset <= shape.record_bytes && bytes <= shape.record_bytes - offset;
    };
    demand_that(fits(shape.code_offsets[matrix], shape.format.code_bytes(rows, cols)) &&
                    fits(shape.scale_offsets[matrix], shape.format.scale_bytes(rows, cols)),
                "an expert's matrices reach past the {} bytes of its record", shape.record_bytes);
  }
}

void validate(const Copies& copies) {
  demand_that(std::ranges::any_of(copies, [](const auto& copy) { return copy != nullptr; }),
              "there is no file to read");
  demand_that(copies.size() <= max_drives, "there can be at most {} mirrors", max_drives - 1);
}

void validate(const Experts& experts) {
  const Shape& shape = experts.shape;
  validate(shape);
  demand_that(experts.banks.size() == shape.bank_experts.size(), "{} banks are given for a shape that has {}",
              experts.banks.size(), shape.bank_experts.size());
  for (const Bank& bank : experts.banks) {
    validate(bank.copies);
    demand_that(bank.stride_bytes == 0 || bank.stride_bytes >= shape.record_bytes,
                "records of {} bytes cannot be {} apart", shape.record_bytes, bank.stride_bytes);
    for (const auto& codebooks : bank.codebooks) {
      demand_that(codebooks.size() == shape.format.codebook_values(), "a matrix's codebooks need {} values, not {}",
                  shape.format.codebook_values(), codebooks.size());
    }
    for (const auto& copy : bank.copies) {
      demand_that(!copy || !copy->direct() ||
                      (shape.record_bytes % io::block_bytes == 0 && bank.stride_bytes % io::block_bytes == 0),
                  "direct I/O needs records of a multiple of {} bytes", io::block_bytes);
    }
  }
}

void validate(const Layer& layer, const Shape& shape, Capacity capacity) {
  const std::size_t tokens = layer.input.count;
  const std::size_t most =
      layer.arithmetic == kernels::Arithmetic::matmul ? capacity.matmul_tokens : capacity.matvec_tokens;
  demand_that(layer.bank < shape.bank_experts.size(), "there is no bank {} among {}", layer.bank,
              shape.bank_experts.size());
  demand_that(tokens >= 1 && tokens <= most, "a step must have 1 to {} tokens, not {}", most, tokens);
  demand_that(layer.input.width == shape.width && layer.output.width == shape.width && layer.output.count == tokens,
              "the input and the output must each have {} rows of {} values", tokens, shape.width);
  demand_that(layer.ids.size() == tokens * shape.top_k && layer.weights.size() == layer.ids.size(),
              "{} tokens need {} ids and as many weights, not {} and {}", tokens, tokens * shape.top_k,
              layer.ids.size(), layer.weights.size());
}

}  // namespace waste::pipeline
