#include "model/trunk/loading.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/trunk/trunk_kernels.hpp"
#include "support/checksum.hpp"

namespace waste::model {
namespace {

void read_vector(const container::Container& container, const io::File& file, const container::TrunkTensor& tensor,
                 const Vector& vector, std::span<float> out) {
  std::vector<std::byte> codes(tensor.code_bytes());
  std::vector<std::byte> scales(tensor.scale_bytes());
  file.read(tensor.code_offset, codes);
  if (!scales.empty()) file.read(tensor.scale_offset, scales);
  container.check_tensor(tensor, crc32(codes), crc32(scales));
  decode_vector({tensor.row, tensor.rows, codes.data(), scales.data()}, vector, out);
}

}  // namespace

void decode_vector(const kernels::TrunkMatrix& stored, const Vector& vector, std::span<float> out) {
  std::vector<float> values(stored.rows * stored.row.cols);
  dequantise(stored, values);

  const std::size_t last = vector.transposed ? vector.need.shape.back() : 1;
  for (std::size_t i = 0; i < out.size(); ++i) out[i % last * (out.size() / last) + i / last] = values[i];
  if (vector.offset == 0) return;
  for (float& value : out) value += vector.offset;
}

void dequantise(const kernels::TrunkMatrix& matrix, std::span<float> out) {
  kernels::trunk_kernels(kernels::Isa::portable)
      .dequantise(matrix, {out.data(), matrix.rows, matrix.row.cols, matrix.row.cols});
}

std::uint64_t loaded_bytes(const TrunkBinding& trunk) {
  std::uint64_t bytes = 0;
  for (const auto& [matrix, tensor] : trunk.matrices) {
    if (matrix->is_resident()) bytes += loaded_size(tensor->code_bytes());
    if (matrix->has_resident_scales()) bytes += loaded_size(tensor->scale_bytes());
  }
  for (const auto& bound : trunk.vectors) bytes += loaded_size(bound.weight->size * sizeof(float));
  return bytes;
}

io::Memory load_trunk(const TrunkBinding& trunk, const container::Container& container, const io::File& file,
                      pipeline::Executor& executor, LoadProgress progress) {
  io::Memory memory(loaded_bytes(trunk), io::Memory::Pages::huge);
  std::byte* free = memory.data();
  const auto take = [&](std::size_t bytes) { return std::span(std::exchange(free, free + loaded_size(bytes)), bytes); };
  const auto report = [&](const std::byte* reached) {
    if (progress) progress(static_cast<std::uint64_t>(reached - memory.data()), memory.size());
  };

  std::vector<std::pair<std::uint64_t, std::span<std::byte>>> reads;
  const auto place = [&](std::uint64_t offset, std::size_t bytes) {
    const std::span<std::byte> to = take(bytes);
    for (std::size_t at = 0; at < bytes; at += trunk_read_bytes) {
      reads.emplace_back(offset + at, to.subspan(at, std::min(trunk_read_bytes, bytes - at)));
    }
    return to.data();
  };
  for (const auto& [matrix, tensor] : trunk.matrices) {
    if (matrix->is_resident()) matrix->stored.codes = place(tensor->code_offset, tensor->code_bytes());
    if (matrix->has_resident_scales()) matrix->stored.scales = place(tensor->scale_offset, tensor->scale_bytes());
  }
  const std::size_t wave = 16 * executor.workers();
  for (std::size_t first = 0; first < reads.size(); first += wave) {
    report(reads[first].second.data());
    executor.parallel_for(std::min(wave, reads.size() - first), [&](std::size_t task, std::size_t) {
      file.read(reads[first + task].first, reads[first + task].second);
    });
  }
  for (std::size_t first = 0; first < trunk.matrices.size(); first += wave) {
    report(free);
    executor.parallel_for(std::min(wave, trunk.matrices.size() - first), [&](std::size_t task, std::size_t) {
      const auto [matrix, tensor] = trunk.matrices[first + task];
      if (!matrix->is_resident() || !tensor->code_crc) return;
      container.check_tensor(*tensor, crc32({matrix->stored.codes, tensor->code_bytes()}),
                             crc32({matrix->stored.scales, tensor->scale_bytes()}));
    });
  }

  for (const auto& [vector, tensor] : trunk.vectors) {
    const std::span values(reinterpret_cast<float*>(take(vector->size * sizeof(float)).data()), vector->size);
    read_vector(container, file, *tensor, *vector, values);
    vector->values = values;
  }
  report(free);
  return memory;
}

}  // namespace waste::model
