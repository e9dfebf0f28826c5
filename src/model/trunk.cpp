#include "model/trunk.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "container/checksums.hpp"
#include "kernels/trunk/trunk_kernels.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::model {
namespace {

using container::TrunkTensor;

constexpr std::size_t read_bytes = 4 * mib;
/// Smaller reads cost more in latency than they save in memory, so such matrices are the first to be kept.
constexpr std::size_t small_matrix_bytes = mib;

/// An extent is checked in pieces of about this size, so that every core takes part.
constexpr std::size_t check_task_bytes = 256 * kib;

static_assert(kernels::TrunkKernels::row_tile % container::most_block_rows == 0, "an extent is whole blocks");

std::uint64_t checksum_bytes(const TrunkTensor& tensor) {
  return container::block_count(tensor) * sizeof(std::uint32_t);
}
std::uint64_t aligned(std::uint64_t bytes) { return round_up(bytes, 64); }
bool codes_are_resident(const Matrix& matrix) {
  return matrix.access != Matrix::Access::by_row && matrix.extent_rows == 0;
}

void dequantise(const kernels::TrunkMatrix& matrix, std::span<float> out) {
  kernels::trunk_kernels(kernels::Isa::portable)
      .dequantise(matrix, {out.data(), matrix.rows, matrix.row.cols, matrix.row.cols});
}

void read_vector(const container::Container& container, const io::File& file, const TrunkTensor& tensor,
                 const Vector& vector, std::span<float> out) {
  std::vector<std::byte> codes(tensor.code_bytes());
  std::vector<std::byte> scales(tensor.scale_bytes());
  file.read_exact(tensor.code_offset, codes);
  if (!scales.empty()) file.read_exact(tensor.scale_offset, scales);
  container.check_tensor(tensor, crc32(codes), crc32(scales));
  std::vector<float> values(tensor.elements());
  dequantise({tensor.row, tensor.rows, codes.data(), scales.data()}, values);

  const std::size_t last = vector.transposed ? vector.need.shape.back() : 1;
  for (std::size_t i = 0; i < out.size(); ++i) out[i % last * (out.size() / last) + i / last] = values[i];
}

}  // namespace

Trunk::Trunk(Weights& weights, const container::Manifest& manifest, std::string_view prefix, std::string_view source) {
  const auto find = [&](const std::string& name) {
    const TrunkTensor* tensor = manifest.find_tensor(std::string(prefix) + name);
    if (tensor == nullptr) fail(ErrorCode::bad_file, "{} lacks the tensor {}{}", source, prefix, name);
    return tensor;
  };
  const auto refuse = [&](const TrunkTensor& tensor, const std::vector<std::size_t>& shape) {
    fail(ErrorCode::bad_file, "{}: {} has shape {} but the config calls for {}", source, tensor.name, tensor.shape,
         shape);
  };

  for (Matrix& matrix : weights.matrices()) {
    const TrunkTensor& tensor = *find(matrix.name);
    if (const std::vector shape{matrix.rows(), matrix.cols()}; tensor.shape != shape) refuse(tensor, shape);
    matrix.stored.row = tensor.row;
    matrices_.push_back({&matrix, &tensor});
  }
  for (Vector& vector : weights.vectors()) {
    const TrunkTensor* tensor = find(vector.need.name);
    // Padding is bounded because the whole tensor is read.
    const std::size_t most = vector.need.may_be_longer ? 2 * vector.size + mib : vector.size;
    if (tensor->elements() < vector.size || tensor->elements() > most) refuse(*tensor, vector.need.shape);
    vectors_.push_back({&vector, tensor});
  }
}

std::uint64_t Trunk::resident_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& [matrix, tensor, checksums] : matrices_) {
    bytes += aligned(tensor->scale_bytes()) + aligned(checksum_bytes(*tensor)) +
             (codes_are_resident(*matrix) ? aligned(tensor->code_bytes()) : 0);
  }
  for (const auto& bound : vectors_) bytes += aligned(bound.weight->size * sizeof(float));
  return bytes;
}

std::uint64_t Trunk::streamed_bytes() const {
  std::uint64_t bytes = 0;
  for (const pipeline::Extent& extent : extents_) bytes += extent.bytes;
  return bytes;
}

std::size_t Trunk::largest_extent_bytes() const {
  return extents_.empty() ? 0 : std::ranges::max(extents_, {}, &pipeline::Extent::bytes).bytes;
}

void Trunk::keep_at_most(std::uint64_t bytes) {
  std::vector<Bound<Matrix>> streamed;
  std::uint64_t streamable_bytes = 0;
  for (const auto& bound : matrices_) {
    bound.weight->extent_rows = 0;
    if (bound.weight->access != Matrix::Access::whole) continue;
    streamed.push_back(bound);
    streamable_bytes += aligned(bound.tensor->code_bytes());
  }
  const auto keep_if = [&](auto wanted) {
    std::erase_if(streamed, [&](const Bound<Matrix>& bound) {
      const std::uint64_t size = aligned(bound.tensor->code_bytes());
      if (!wanted(size) || size > bytes) return false;
      bytes -= size;
      streamable_bytes -= size;
      return true;
    });
  };
  keep_if([](std::uint64_t size) { return size < small_matrix_bytes; });
  const double share = static_cast<double>(bytes) / static_cast<double>(streamable_bytes + 1);
  double credit = 0;
  keep_if([&](std::uint64_t size) {
    credit += share * static_cast<double>(size);
    if (credit < static_cast<double>(size)) return false;
    credit -= static_cast<double>(size);
    return true;
  });
  keep_if([](std::uint64_t) { return true; });

  extents_.clear();
  extent_matrices_.clear();
  for (const auto& [matrix, tensor, checksums] : streamed) {
    const std::size_t row_bytes = tensor->row.code_bytes();
    const std::size_t fitting = std::max<std::size_t>(1, read_bytes / row_bytes);
    const std::size_t tile = kernels::TrunkKernels::row_tile;
    matrix->extent_rows = fitting < tile ? fitting : fitting / tile * tile;
    matrix->first_extent = extents_.size();
    for (std::size_t row = 0; row < tensor->rows; row += matrix->extent_rows) {
      extents_.push_back(
          {tensor->code_offset + row * row_bytes, std::min(matrix->extent_rows, tensor->rows - row) * row_bytes});
    }
    extent_matrices_.resize(extents_.size(),
                            std::ranges::find(matrices_, matrix, &Bound<Matrix>::weight) - matrices_.begin());
  }
}

void Trunk::load(const container::Container& container, const io::File& file, pipeline::Executor& executor,
                 bool check_unread, LoadProgress progress) {
  memory_ = io::Memory(resident_bytes(), io::Memory::Pages::huge);
  std::byte* free = memory_.data();
  const auto take = [&](std::size_t bytes) { return std::span(std::exchange(free, free + aligned(bytes)), bytes); };

  std::vector<std::pair<std::uint64_t, std::span<std::byte>>> reads;
  const auto place = [&](std::uint64_t offset, std::size_t bytes) {
    const std::span<std::byte> to = take(bytes);
    for (std::size_t at = 0; at < bytes; at += read_bytes) {
      reads.emplace_back(offset + at, to.subspan(at, std::min(read_bytes, bytes - at)));
    }
    return to.data();
  };
  for (auto& [matrix, tensor, checksums] : matrices_) {
    if (codes_are_resident(*matrix)) matrix->stored.codes = place(tensor->code_offset, tensor->code_bytes());
    checksums = {reinterpret_cast<std::uint32_t*>(take(checksum_bytes(*tensor)).data()),
                 container::block_count(*tensor)};
    matrix->stored.scales = place(tensor->scale_offset, tensor->scale_bytes());
  }
  const std::size_t wave = 16 * executor.workers();
  for (std::size_t first = 0; first < reads.size(); first += wave) {
    if (progress) progress(static_cast<std::uint64_t>(reads[first].second.data() - memory_.data()), memory_.size());
    executor.parallel_for(std::min(wave, reads.size() - first), [&](std::size_t task, std::size_t) {
      file.read_exact(reads[first + task].first, reads[first + task].second);
    });
  }
  check_matrices(container, file, executor, check_unread, [&] {
    if (progress) progress(static_cast<std::uint64_t>(free - memory_.data()), memory_.size());
  });

  for (const auto& [vector, tensor, unused] : vectors_) {
    const std::span values(reinterpret_cast<float*>(take(vector->size * sizeof(float)).data()), vector->size);
    read_vector(container, file, *tensor, *vector, values);
    vector->values = values;
  }
  if (progress) progress(memory_.size(), memory_.size());
}

void Trunk::check_matrices(const container::Container& container, const io::File& file, pipeline::Executor& executor,
                           bool check_unread, pipeline::FunctionRef<void()> between_reads) const {
  const std::size_t wave = 16 * executor.workers();
  for (std::size_t first = 0; first < matrices_.size(); first += wave) {
    between_reads();
    executor.parallel_for(std::min(wave, matrices_.size() - first), [&](std::size_t task, std::size_t) {
      const auto [matrix, tensor, checksums] = matrices_[first + task];
      if (!codes_are_resident(*matrix)) container.load_block_checksums(*tensor, file, check_unread, checksums);
      if (!tensor->code_crc) return;
      const std::uint32_t code_crc =
          codes_are_resident(*matrix) ? crc32({matrix->stored.codes, tensor->code_bytes()}) : checksums.back();
      container.check_tensor(*tensor, code_crc, crc32({matrix->stored.scales, tensor->scale_bytes()}));
    });
  }
}

void Trunk::check_extent(std::size_t index, std::span<const std::byte> codes, const io::Source& source,
                         pipeline::Executor& executor) const {
  const Bound<Matrix>& bound = matrices_[extent_matrices_[index]];
  const TrunkTensor& tensor = *bound.tensor;
  const std::size_t first_row = (index - bound.weight->first_extent) * bound.weight->extent_rows;
  const std::size_t row_bytes = tensor.row.code_bytes();
  const std::size_t task_rows = round_up(divide_up(check_task_bytes, row_bytes), container::block_rows(tensor));
  executor.parallel_for(divide_up(codes.size(), task_rows * row_bytes), [&](std::size_t task, std::size_t) {
    const auto rest = codes.subspan(task * task_rows * row_bytes);
    if (!container::blocks_match(tensor, bound.block_checksums, first_row + task * task_rows,
                                 rest.first(std::min(rest.size(), task_rows * row_bytes)))) {
      container::refuse_tensor(source.name(), tensor);
    }
  });
}

void Trunk::read_row(const io::File& file, const Matrix& matrix, std::size_t row, std::span<float> out) {
  const auto [weight, tensor, checksums] = *std::ranges::find(matrices_, &matrix, &Bound<Matrix>::weight);
  const std::size_t row_bytes = tensor->row.code_bytes();
  const std::size_t block_rows = container::block_rows(*tensor);
  const std::size_t first_row = row / block_rows * block_rows;
  block_.resize(block_rows * row_bytes);
  const auto codes = std::span(block_).first(std::min(block_rows, tensor->rows - first_row) * row_bytes);
  file.read_exact(tensor->code_offset + first_row * row_bytes, codes);
  if (!container::blocks_match(*tensor, checksums, first_row, codes)) container::refuse_tensor(file.name(), *tensor);
  dequantise(
      {tensor->row, 1, &codes[(row - first_row) * row_bytes], matrix.stored.scales + row * tensor->row.scale_bytes()},
      out);
}

}  // namespace waste::model
