#include "convert/steps.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "container/codebooks.hpp"
#include "convert/expert_blocks.hpp"
#include "convert/layout.hpp"
#include "convert/method.hpp"

namespace waste::convert {
namespace {

using checkpoint::Block;
using container::matrix_kinds;

/// Each is a request or two to the hub for every kind of matrix.
constexpr std::size_t sampled_experts = 16;
/// A few rows of a transposed matrix take all of it.
constexpr std::size_t sampled_transposed_experts = 4;

using Tensors = std::vector<const container::TrunkTensor*>;

void add_trunk_steps(std::vector<Step>& steps, const checkpoint::Checkpoint& checkpoint, const Tensors& tensors,
                     std::size_t step_weights) {
  std::size_t room = 0;
  for (const auto* tensor : tensors) {
    const Block block = find_trunk_block(checkpoint, tensor->name, tensor->shape);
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

/// A band from each of some evenly spaced experts, each band starting further down its matrix.
std::vector<Block> sample_blocks(const std::vector<Block>& experts, std::size_t sample_weights) {
  const std::size_t count = experts.size() / matrix_kinds;
  const std::size_t sampled = std::min(count, experts[0].transposed ? sampled_transposed_experts : sampled_experts);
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

/// Replaces a step of one expert.
void add_band_steps(std::vector<Step>& steps, const Step& whole, std::size_t step_weights) {
  for (std::size_t kind = 0; kind < matrix_kinds; ++kind) {
    const Block& matrix = whole.blocks[kind];
    const std::size_t rows = round_up(divide_up(step_weights, matrix.cols), container::band_rows);
    for (std::size_t row = 0; row < matrix.rows; row += rows) {
      steps.push_back({.kind = Step::Kind::band,
                       .blocks = {matrix.band(row, std::min(rows, matrix.rows - row))},
                       .bank = whole.bank,
                       .first_expert = whole.first_expert,
                       .matrix = kind,
                       .first_row = row});
    }
  }
  steps.push_back({.kind = Step::Kind::header, .bank = whole.bank, .first_expert = whole.first_expert});
}

struct StepSizes {
  std::size_t step_weights = 0;
  std::size_t sample_weights = 0;
  std::uint64_t expert_memory_bytes = 0;
};

void add_bank_steps(std::vector<Step>& steps, const checkpoint::Checkpoint& checkpoint,
                    const container::Manifest& manifest, const model::BankNeed& need, StepSizes sizes) {
  const container::Bank& bank = *manifest.find_bank(need.layer);
  const std::vector<Block> blocks = find_expert_blocks(checkpoint, manifest.prefix, need);
  if (!manifest.record.format.has_codebooks()) {
    for (const Block& block : blocks) require_kept(manifest.record.format, checkpoint, block);
  }
  if (sizes.sample_weights > 0) {
    steps.push_back(
        {.kind = Step::Kind::codebooks, .blocks = sample_blocks(blocks, sizes.sample_weights), .bank = &bank});
  }
  const std::size_t per_step = std::max<std::size_t>(1, sizes.step_weights / (matrix_kinds * blocks[0].weights()));
  for (std::size_t first = 0; first < bank.experts; first += per_step) {
    const auto part =
        std::span(blocks).subspan(first * matrix_kinds, std::min(per_step, bank.experts - first) * matrix_kinds);
    Step step{.kind = Step::Kind::experts, .blocks = {part.begin(), part.end()}, .bank = &bank, .first_expert = first};
    if (part.size() > matrix_kinds || fits_in_memory(step, manifest, sizes.expert_memory_bytes)) {
      steps.push_back(std::move(step));
    } else {
      add_band_steps(steps, step, sizes.step_weights);
    }
  }
}

std::vector<Placement> place_in_record(const Step& step, const container::RecordLayout& layout) {
  std::vector<Placement> pieces;
  const auto add = [&](std::size_t offset, std::size_t bytes) {
    pieces.push_back({step.bank->file, step.first_expert * step.bank->stride + offset, bytes});
  };
  if (step.kind == Step::Kind::header) {
    for (const container::Extent& part : container::record_frame(layout)) add(part.offset, part.bytes);
    return pieces;
  }
  const container::MatrixSections& matrix = layout.matrices[step.matrix];
  const kernels::ExpertFormat& format = layout.format;
  const std::size_t rows = step.blocks[0].rows;
  add(matrix.code_offset + format.code_bytes(step.first_row, matrix.cols), format.code_bytes(rows, matrix.cols));
  add(matrix.scale_offset + format.scale_bytes(step.first_row, matrix.cols), format.scale_bytes(rows, matrix.cols));
  return pieces;
}

}  // namespace

std::uint64_t Step::weights() const {
  std::uint64_t sum = 0;
  for (const Block& block : blocks) sum += block.weights();
  return sum;
}

std::vector<Step> plan_steps(const checkpoint::Checkpoint& checkpoint, const container::Manifest& manifest,
                             const model::Inventory& inventory, std::size_t step_weights, std::size_t sample_weights,
                             std::uint64_t expert_memory_bytes, const model::ModelSpec* calibrated) {
  Tensors trunk;
  trunk.reserve(manifest.trunk.size());
  for (const auto& tensor : manifest.trunk) trunk.push_back(&tensor);
  std::ranges::sort(trunk, {}, &container::TrunkTensor::code_offset);
  std::vector<Tensors> by_layer(calibrated != nullptr ? calibrated->layers.size() : 0);
  for (std::size_t layer = 0; layer < by_layer.size(); ++layer) {
    const std::string scope = manifest.prefix + calibrated->layer_scope + "." + std::to_string(layer) + ".";
    const auto is_late = [&](const auto* tensor) { return is_coarse(*tensor) && tensor->name.starts_with(scope); };
    std::ranges::copy_if(trunk, std::back_inserter(by_layer[layer]), is_late);
    std::erase_if(trunk, is_late);
  }

  std::vector<Step> steps;
  add_trunk_steps(steps, checkpoint, trunk, step_weights);
  const std::size_t early_steps = steps.size();
  std::size_t next_layer = 0;
  const auto add_matrices_below = [&](std::size_t end_layer, const container::TrunkTensor* left_out) {
    for (; next_layer < std::min(end_layer, by_layer.size()); ++next_layer) {
      for (const auto* tensor : by_layer[next_layer]) {
        if (tensor != left_out) add_trunk_steps(steps, checkpoint, {tensor}, step_weights);
      }
    }
  };
  for (const container::Bank& bank : manifest.banks) {
    const model::BankNeed& need = *std::ranges::find(inventory.banks, bank.layer, &model::BankNeed::layer);
    const container::TrunkTensor* after = manifest.find_tensor(manifest.prefix + need.next_matrix);
    add_matrices_below(bank.layer + 1, after);
    add_bank_steps(steps, checkpoint, manifest, need, {step_weights, sample_weights, expert_memory_bytes});
    if (calibrated != nullptr && after != nullptr && is_coarse(*after)) {
      add_trunk_steps(steps, checkpoint, {after}, step_weights);
    }
  }
  add_matrices_below(SIZE_MAX, nullptr);
  for (Step& step : std::span(steps).subspan(early_steps)) step.is_calibrated = calibrated != nullptr;
  return steps;
}

bool fits_in_memory(const Step& step, const container::Manifest& manifest, std::uint64_t encode_bytes) {
  // One step's output is being written while the next is encoded.
  return step.weights() * sizeof(float) + 2 * output_bytes(step, manifest) <= encode_bytes &&
         step.source_bytes() <= fetch_limit_bytes;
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
  if (step.kind != Step::Kind::trunk) return place_in_record(step, manifest.record);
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
