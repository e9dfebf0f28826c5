#include "convert/step_encoder.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "container/codebooks.hpp"
#include "convert/encoder/trunk_encoder.hpp"
#include "convert/workers.hpp"
#include "io/file.hpp"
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

Distortion StepEncoder::encode(const Step& step, const Fetched& fetched, const std::filesystem::path& directory,
                               std::vector<std::byte>& out) {
  const std::size_t bytes = output_bytes(step, manifest_);
  checkpoint::grow(out, bytes);
  std::fill_n(out.begin(), bytes, std::byte{0});
  if (step.kind == Step::Kind::trunk) return encode_trunk(step, fetched, out);
  if (step.kind == Step::Kind::experts) return encode_experts(step, fetched, out);
  if (step.kind == Step::Kind::band) return encode_band(step, fetched, out);
  if (step.kind == Step::Kind::codebooks) fit_codebooks(step, fetched, out);
  if (step.kind == Step::Kind::header) encode_header(step, directory, out);
  return {};
}

/// The blocks lie back to back in weights_.
std::vector<kernels::Rows> StepEncoder::widen(std::span<const Block> blocks, const Fetched& fetched) {
  std::size_t total = 0;
  for (const Block& block : blocks) total += block.weights();
  checkpoint::grow(weights_, total);

  std::vector<kernels::Rows> matrices;
  std::vector<std::pair<Block, float*>> bands;
  float* next = weights_.data();
  for (const Block& block : blocks) {
    matrices.push_back({next, block.rows, block.cols, block.cols});
    const std::size_t band_rows = divide_up(widening_task_weights, block.cols);
    for (std::size_t row = 0; row < block.rows; row += band_rows) {
      bands.emplace_back(block.band(row, std::min(band_rows, block.rows - row)), next + row * block.cols);
    }
    next += block.weights();
  }
  for_each_task(bands.size(), stop_,
                [&](std::size_t i) { fetched.widen(bands[i].first, {bands[i].second, bands[i].first.weights()}); });
  return matrices;
}

Distortion StepEncoder::encode_trunk(const Step& step, const Fetched& fetched, std::span<std::byte> out) {
  const auto weights = widen(step.blocks, fetched);
  const auto pieces = cut_into_pieces(out, place(step, manifest_));
  std::vector<Distortion> parts(weights.size());
  for_each_task(parts.size(), stop_, [&](std::size_t i) {
    const kernels::RowFormat& row = step.tensors[i]->row;
    if (row.format == kernels::TrunkFormat::fp8) {
      return fetched.copy(step.blocks[i], {1, row.group, row.scale_type()}, pieces[2 * i], pieces[2 * i + 1]);
    }
    naming(step.blocks[i],
           [&] { parts[i] = encoder::quantise_rows(row, weights[i], pieces[2 * i], pieces[2 * i + 1]); });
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
  const auto bands = widen(by_kind, fetched);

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

Distortion StepEncoder::encode_experts(const Step& step, const Fetched& fetched, std::span<std::byte> out) {
  const container::RecordLayout& layout = manifest_.record;
  const auto record = [&](std::size_t index) { return out.subspan(index * layout.stride, layout.stride); };
  const auto weights = experts_ ? widen(step.blocks, fetched) : std::vector<kernels::Rows>(step.blocks.size());

  std::vector<Distortion> parts(step.blocks.size());
  for_each_task(parts.size(), stop_, [&](std::size_t i) {
    const std::size_t kind = i % matrix_kinds;
    const auto codes = layout.matrices[kind].codes(record(i / matrix_kinds));
    const auto scales = layout.matrices[kind].scales(record(i / matrix_kinds));
    parts[i] = encode_matrix(kind, step.blocks[i], fetched, weights[i], codes, scales);
  });
  for_each_task(parts.size() / matrix_kinds, stop_,
                [&](std::size_t i) { container::seal_record(layout, *step.bank, step.first_expert + i, record(i)); });
  return total_distortion(parts);
}

Distortion StepEncoder::encode_band(const Step& step, const Fetched& fetched, std::span<std::byte> out) {
  const auto pieces = cut_into_pieces(out, place(step, manifest_));
  const kernels::Rows weights = experts_ ? widen(step.blocks, fetched)[0] : kernels::Rows();
  throw_if_stopped(stop_);
  return encode_matrix(step.matrix, step.blocks[0], fetched, weights, pieces[0], pieces[1]);
}

Distortion StepEncoder::encode_matrix(std::size_t kind, const Block& block, const Fetched& fetched,
                                      kernels::ConstRows weights, std::span<std::byte> codes,
                                      std::span<std::byte> scales) const {
  const kernels::ExpertFormat& format = manifest_.record.format;
  Distortion lost;
  if (experts_) {
    const auto codebooks = std::span(codebooks_).subspan(kind * format.codebook_values(), format.codebook_values());
    naming(block, [&] { lost = experts_->encode(codebooks, weights, codes, scales); });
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
