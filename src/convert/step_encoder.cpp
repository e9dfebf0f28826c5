#include "convert/step_encoder.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "container/codebooks.hpp"
#include "convert/calibration/calibrator.hpp"
#include "convert/encoder/trunk_encoder.hpp"
#include "convert/workers.hpp"
#include "io/file.hpp"
#include "kernels/rotation/rotation.hpp"
#include "pipeline/experts.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

using checkpoint::Block;
using container::matrix_kinds;
using encoder::Distortion;

constexpr std::size_t widening_task_weights = std::size_t{1} << 18;

/// Adds the tensor's name to what an encoder finds wrong with its weights.
void naming(const Block& block, const std::function<void()>& encode) {
  try {
    encode();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", checkpoint::printable(block.name), error.what());
  }
}

/// In the blocks' order, so that the sum does not depend on the threads.
Distortion total_distortion(const std::vector<Distortion>& parts) {
  Distortion sum;
  for (const Distortion& part : parts) sum += part;
  return sum;
}

}  // namespace

StepEncoder::StepEncoder(const container::Manifest& manifest, encoder::Recipe recipe, std::stop_token stop)
    : manifest_(manifest), stop_(std::move(stop)) {
  const kernels::ExpertFormat& format = manifest.record.format;
  if (format.has_codebooks()) experts_.emplace(format, recipe);
}

StepEncoder::~StepEncoder() = default;

void StepEncoder::calibrate_on(const std::vector<std::vector<Token>>& sequences, const model::ModelSpec& spec) {
  sequences_ = &sequences;
  spec_ = &spec;
}

Calibrator* StepEncoder::calibrator_for(const Step& step, const std::filesystem::path& directory) {
  const bool can_feed_back = step.kind == Step::Kind::trunk || (step.encodes_experts() && experts_);
  if (!step.is_calibrated || !can_feed_back || sequences_ == nullptr) return nullptr;
  if (!calibrator_) calibrator_ = std::make_unique<Calibrator>(*spec_, manifest_, *sequences_, directory, stop_);
  return calibrator_.get();
}

Distortion StepEncoder::encode(const Step& step, const Fetched& fetched, const std::filesystem::path& directory,
                               std::vector<std::byte>& out) {
  const std::size_t bytes = output_bytes(step, manifest_);
  checkpoint::grow(out, bytes);
  std::fill_n(out.begin(), bytes, std::byte{0});
  if (step.kind != Step::Kind::band) band_metric_.reset();
  Calibrator* calibrator = calibrator_for(step, directory);
  if (step.kind == Step::Kind::trunk) return encode_trunk(step, fetched, calibrator, out);
  BankPass* pass = calibrator != nullptr ? &calibrator->pass_through(*step.bank) : nullptr;
  if (step.kind == Step::Kind::experts) return encode_experts(step, fetched, pass, out);
  if (step.kind == Step::Kind::band) return encode_band(step, fetched, pass, out);
  if (step.kind == Step::Kind::codebooks) fit_codebooks(step, fetched, out);
  if (step.kind == Step::Kind::header) encode_header(step, directory, out);
  return {};
}

/// The blocks lie back to back in weights_.
std::vector<kernels::Rows> StepEncoder::widen(const Step& step, std::span<const Block> blocks, const Fetched& fetched) {
  std::size_t total = 0;
  for (const Block& block : blocks) total += block.weights();
  checkpoint::grow(weights_, total);

  struct Band {
    Block block;
    float* weights;
    bool rotated;
  };
  std::vector<kernels::Rows> matrices;
  std::vector<Band> bands;
  float* next = weights_.data();
  for (const Block& block : blocks) {
    const bool rotated =
        step.bank != nullptr ? manifest_.record.format.rotated : step.tensors[matrices.size()]->row.rotated;
    matrices.push_back({next, block.rows, block.cols, block.cols});
    const std::size_t band_rows = divide_up(widening_task_weights, block.cols);
    for (std::size_t row = 0; row < block.rows; row += band_rows) {
      bands.push_back({block.band(row, std::min(band_rows, block.rows - row)), next + row * block.cols, rotated});
    }
    next += block.weights();
  }
  const kernels::Rotation rotate = kernels::rotation_kernel(kernels::supported_isas().back());
  for_each_task(bands.size(), stop_, [&](std::size_t i) {
    const Band& band = bands[i];
    fetched.widen(band.block, {band.weights, band.block.weights()});
    for (std::size_t at = 0; at < band.block.weights() && band.rotated; at += band.block.cols) {
      rotate({band.weights + at, band.block.cols}, band.weights + at);
    }
  });
  return matrices;
}

Distortion StepEncoder::encode_trunk(const Step& step, const Fetched& fetched, Calibrator* calibrator,
                                     std::span<std::byte> out) {
  const auto weights = widen(step, step.blocks, fetched);
  const encoder::Metric* metric = calibrator != nullptr ? &calibrator->metric_for(*step.tensors[0]) : nullptr;
  const auto pieces = cut_into_pieces(out, place(step, manifest_));
  std::vector<Distortion> parts(weights.size());
  for_each_task(parts.size(), stop_, [&](std::size_t i) {
    const kernels::RowFormat& row = step.tensors[i]->row;
    if (row.format == kernels::TrunkFormat::fp8) {
      return fetched.copy(step.blocks[i], {1, row.group, row.scale_type()}, pieces[2 * i], pieces[2 * i + 1]);
    }
    naming(step.blocks[i],
           [&] { parts[i] = encoder::quantise_rows(row, weights[i], pieces[2 * i], pieces[2 * i + 1], metric); });
    if (!row.is_quantised()) parts[i] = {};  // the error is that of the quantised tensors
  });
  return total_distortion(parts);
}

void StepEncoder::fit_codebooks(const Step& step, const Fetched& fetched, std::span<std::byte> out) {
  const std::size_t per_kind = step.blocks.size() / matrix_kinds;
  std::vector<Block> by_kind;
  by_kind.reserve(step.blocks.size());
  for (std::size_t i = 0; i < step.blocks.size(); ++i) {
    by_kind.push_back(step.blocks[i % per_kind * matrix_kinds + i / per_kind]);
  }
  const auto bands = widen(step, by_kind, fetched);

  const kernels::ExpertFormat& format = manifest_.record.format;
  codebooks_.resize(matrix_kinds * format.codebook_values());
  for_each_task(matrix_kinds, stop_, [&](std::size_t kind) {
    kernels::Rows sample = bands[kind * per_kind];
    sample.count *= per_kind;
    naming(step.blocks[kind],
           [&] { std::ranges::copy(experts_->fit(sample), &codebooks_[kind * format.codebook_values()]); });
  });
  std::ranges::copy(container::encode_codebooks(format, *step.bank, codebooks_), out.begin());
}

Distortion StepEncoder::encode_experts(const Step& step, const Fetched& fetched, BankPass* pass,
                                       std::span<std::byte> out) {
  const container::RecordLayout& layout = manifest_.record;
  const std::size_t experts = step.blocks.size() / matrix_kinds;
  const auto record = [&](std::size_t index) { return out.subspan(index * layout.stride, layout.stride); };
  const auto weights = experts_ ? widen(step, step.blocks, fetched) : std::vector<kernels::Rows>(step.blocks.size());

  std::vector<Distortion> parts(step.blocks.size());
  const auto encode_part = [&](std::size_t i, const encoder::Metric* metric) {
    const std::size_t kind = i % matrix_kinds;
    const auto codes = layout.matrices[kind].codes(record(i / matrix_kinds));
    const auto scales = layout.matrices[kind].scales(record(i / matrix_kinds));
    const double importance = pass != nullptr ? pass->importance(step.first_expert + i / matrix_kinds, kind) : 1;
    parts[i] = encode_matrix(kind, step.blocks[i], fetched, weights[i], metric, importance, codes, scales);
  };
  if (pass == nullptr) {
    for_each_task(parts.size(), stop_, [&](std::size_t i) { encode_part(i, nullptr); });
  } else {
    pass->add_stored(step.first_expert);
    std::vector<encoder::Floats> activations(experts);
    for_each_task(experts, stop_, [&](std::size_t i) {
      const std::size_t expert = step.first_expert + i;
      auto metric = pass->input_metric(expert);
      for_each_task(2, stop_, [&](std::size_t kind) { encode_part(i * matrix_kinds + kind, metric.get()); });
      metric.reset();
      activations[i] = pass->activations(expert, record(i).data());
      metric = pass->activation_metric(expert, activations[i]);
      encode_part(i * matrix_kinds + pipeline::down_matrix, metric.get());
    });
    for (std::size_t i = 0; i < experts; ++i) pass->add_next(record(i).data(), activations[i]);
  }
  for_each_task(experts, stop_,
                [&](std::size_t i) { container::seal_record(layout, *step.bank, step.first_expert + i, record(i)); });
  return total_distortion(parts);
}

Distortion StepEncoder::encode_band(const Step& step, const Fetched& fetched, BankPass* pass,
                                    std::span<std::byte> out) {
  const std::size_t expert = step.first_expert;
  const auto matrix = std::tuple(step.bank, expert, step.matrix);
  if (pass != nullptr && (!band_metric_ || banded_matrix_ != matrix)) {
    band_metric_.reset();
    band_metric_ = step.matrix == pipeline::down_matrix
                       ? pass->activation_metric(expert, pass->activations(expert, pass->read_record(expert).data()))
                       : pass->input_metric(expert);
    banded_matrix_ = matrix;
  }
  const auto pieces = cut_into_pieces(out, place(step, manifest_));
  const kernels::Rows weights = experts_ ? widen(step, step.blocks, fetched)[0] : kernels::Rows();
  throw_if_stopped(stop_);
  const double importance = pass != nullptr ? pass->importance(expert, step.matrix) : 1;
  return encode_matrix(step.matrix, step.blocks[0], fetched, weights, band_metric_.get(), importance, pieces[0],
                       pieces[1]);
}

Distortion StepEncoder::encode_matrix(std::size_t kind, const Block& block, const Fetched& fetched,
                                      kernels::ConstRows weights, const encoder::Metric* metric, double importance,
                                      std::span<std::byte> codes, std::span<std::byte> scales) const {
  const kernels::ExpertFormat& format = manifest_.record.format;
  Distortion lost;
  if (experts_) {
    const auto codebooks = std::span(codebooks_).subspan(kind * format.codebook_values(), format.codebook_values());
    naming(block, [&] { lost = experts_->encode(codebooks, weights, codes, scales, metric, importance); });
  } else {
    fetched.copy(block, {format.group_rows, format.group_cols, format.scale_type}, codes, scales);
  }
  return lost;
}

void StepEncoder::encode_header(const Step& step, const std::filesystem::path& directory,
                                std::span<std::byte> out) const {
  const io::File bank(directory / step.bank->file);
  std::vector<std::byte> buffer(std::min<std::size_t>(manifest_.record.stride, 4 * mib));
  const auto add_section = [&](container::Extent section, std::uint32_t crc) {
    for (std::size_t at = 0; at < section.bytes; at += buffer.size()) {
      const auto part = std::span(buffer).first(std::min(buffer.size(), section.bytes - at));
      bank.read(step.first_expert * step.bank->stride + section.offset + at, part);
      crc = crc32(part, crc);
    }
    return crc;
  };
  container::write_header(manifest_.record, *step.bank, step.first_expert, out, add_section);
}

}  // namespace waste::convert
