#include "convert/steps.hpp"

#include <algorithm>
#include <utility>

#include "container/codebooks.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

using checkpoint::Block;
using container::matrix_kinds;

/// Each is a request or two to the hub for every kind of matrix.
constexpr std::size_t sampled_experts = 16;

/// The container may give the same weights another shape, as it does the vision tower's.
Block trunk_block(const checkpoint::Checkpoint& checkpoint, const container::TrunkTensor& tensor) {
  const checkpoint::Tensor* held = checkpoint.find(tensor.name);
  const bool reshaped = held != nullptr && held->elements() == tensor.elements();
  Block block = checkpoint::find_block(checkpoint, tensor.name, reshaped ? held->shape : tensor.shape);
  block.rows = tensor.rows;
  block.cols = block.row_length = tensor.row.cols;
  return block;
}

void add_trunk_steps(std::vector<Step>& steps, const checkpoint::Checkpoint& checkpoint,
                     const container::Manifest& manifest, std::size_t step_weights) {
  std::vector<const container::TrunkTensor*> in_file_order;
  in_file_order.reserve(manifest.trunk.size());
  for (const auto& tensor : manifest.trunk) in_file_order.push_back(&tensor);
  std::ranges::sort(in_file_order, {}, &container::TrunkTensor::code_offset);

  std::size_t room = 0;
  for (const auto* tensor : in_file_order) {
    const Block block = trunk_block(checkpoint, *tensor);
    for (std::size_t row = 0; row < block.rows;) {
      if (room < block.cols) {
        steps.emplace_back();
        room = std::max(step_weights, block.cols);
      }
      const Block band = block.band(row, std::min(block.rows - row, room / block.cols));
      steps.back().blocks.push_back(band);
      steps.back().tensors.push_back(tensor);
      room -= band.weights();
      row += band.rows;
    }
  }
}

/// The first of the alternatives that the checkpoint holds; failing that the usual one, for an error to name.
const model::View& held_view(const checkpoint::Checkpoint& checkpoint, const std::string& prefix,
                             const model::Source& source) {
  const auto held = std::ranges::find_if(source, [&](const model::View& view) {
    return checkpoint::has_block(checkpoint, prefix + view.of_expert(0).name);
  });
  return held != source.end() ? *held : source.front();
}

/// Gate, up and down of each expert in turn.
std::vector<Block> expert_blocks(const checkpoint::Checkpoint& checkpoint, const container::Manifest& manifest,
                                 const model::BankNeed& bank) {
  const bool verbatim = manifest.record.format.encoding == kernels::ExpertEncoding::mxfp4;
  std::vector<Block> blocks;
  for (std::size_t expert = 0; expert < bank.experts.count; ++expert) {
    for (std::size_t kind = 0; kind < matrix_kinds; ++kind) {
      const model::View source = held_view(checkpoint, manifest.prefix, bank.sources[kind]).of_expert(expert);
      Block block = checkpoint::find_block(checkpoint, manifest.prefix + source.name, source.shape);
      if (verbatim && block.exponents == nullptr) {
        fail(ErrorCode::unsupported,
             "{}: {} is {}, and the mxfp4 format only keeps experts that are published as MXFP4",
             checkpoint.file_of(*block.values), block.name, block.values->dtype);
      }
      block = block.band(source.first_row, manifest.record.matrices[kind].rows);
      block.first_column = source.first_column;
      block.cols = manifest.record.matrices[kind].cols;
      blocks.push_back(block);
    }
  }
  return blocks;
}

/// A band from each of some evenly spaced experts, each band starting further down its matrix.
std::vector<Block> sample_blocks(const std::vector<Block>& experts, std::size_t sample_weights) {
  const std::size_t count = experts.size() / matrix_kinds;
  const std::size_t sampled = std::min(count, sampled_experts);
  std::vector<Block> sample;
  for (std::size_t i = 0; i < sampled; ++i) {
    for (std::size_t kind = 0; kind < matrix_kinds; ++kind) {
      const Block& matrix = experts[i * count / sampled * matrix_kinds + kind];
      const std::size_t rows = std::min<std::size_t>(matrix.rows, divide_up(sample_weights, sampled * matrix.cols));
      sample.push_back(matrix.band((matrix.rows - rows) * i / sampled, rows));
    }
  }
  return sample;
}

}  // namespace

std::uint64_t Step::weights() const {
  std::uint64_t sum = 0;
  for (const Block& block : blocks) sum += block.weights();
  return sum;
}

std::vector<Step> plan_steps(const checkpoint::Checkpoint& checkpoint, const container::Manifest& manifest,
                             const model::Inventory& inventory, std::size_t step_weights, std::size_t sample_weights) {
  std::vector<Step> steps;
  add_trunk_steps(steps, checkpoint, manifest, step_weights);
  for (const container::Bank& bank : manifest.banks) {
    const model::BankNeed& need = *std::ranges::find(inventory.banks, bank.layer, &model::BankNeed::layer);
    const std::vector<Block> blocks = expert_blocks(checkpoint, manifest, need);
    if (sample_weights > 0) {
      steps.push_back({.kind = Step::Kind::codebooks, .blocks = sample_blocks(blocks, sample_weights), .bank = &bank});
    }
    const std::size_t per_step = std::max<std::size_t>(1, step_weights / (matrix_kinds * blocks[0].weights()));
    for (std::size_t first = 0; first < bank.experts; first += per_step) {
      const auto part =
          std::span(blocks).subspan(first * matrix_kinds, std::min(per_step, bank.experts - first) * matrix_kinds);
      steps.push_back(
          {.kind = Step::Kind::experts, .blocks = {part.begin(), part.end()}, .bank = &bank, .first_expert = first});
    }
  }
  return steps;
}

std::vector<Placement> place(const Step& step, const container::Manifest& manifest) {
  const kernels::ExpertFormat& format = manifest.record.format;
  if (step.kind == Step::Kind::codebooks) {
    return {{container::codebooks_file, container::codebook_block_offset(format, *step.bank),
             container::codebook_block_bytes(format)}};
  }
  if (step.kind == Step::Kind::experts) {
    const std::uint64_t stride = step.bank->stride;
    return {{step.bank->file, step.first_expert * stride, step.blocks.size() / matrix_kinds * stride}};
  }
  std::vector<Placement> pieces;
  for (std::size_t i = 0; i < step.blocks.size(); ++i) {
    const Block& band = step.blocks[i];
    const container::TrunkTensor& tensor = *step.tensors[i];
    for (const auto& [start, row_bytes] : {std::pair(tensor.code_offset, tensor.row.code_bytes()),
                                           std::pair(tensor.scale_offset, tensor.row.scale_bytes())}) {
      pieces.push_back({container::trunk_file, start + band.first_row * row_bytes, band.rows * row_bytes});
    }
  }
  return pieces;
}

std::uint64_t output_bytes(const Step& step, const container::Manifest& manifest) {
  std::uint64_t sum = 0;
  for (const Placement& piece : place(step, manifest)) sum += piece.bytes;
  return sum;
}

std::vector<std::span<std::byte>> cut_into_pieces(std::span<std::byte> buffer, std::span<const Placement> placements) {
  std::vector<std::span<std::byte>> pieces;
  for (const Placement& placement : placements) {
    pieces.push_back(buffer.first(placement.bytes));
    buffer = buffer.subspan(placement.bytes);
  }
  return pieces;
}

ProgressCounter::ProgressCounter(std::span<const Step> steps, std::size_t steps_done, PhaseProgress report)
    : report_(std::move(report)) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Count& count = phases_[static_cast<std::size_t>(steps[i].phase())];
    count.total += steps[i].source_bytes();
    if (i < steps_done) count.done = count.total;
  }
}

void ProgressCounter::report(const Step& step) const {
  const Count& count = phases_[static_cast<std::size_t>(step.phase())];
  if (report_) report_(step.phase(), count.done, count.total);
}

void ProgressCounter::finish(const Step& step) {
  phases_[static_cast<std::size_t>(step.phase())].done += step.source_bytes();
  report(step);
}

}  // namespace waste::convert
