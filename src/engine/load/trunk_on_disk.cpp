#include "engine/load/trunk_on_disk.hpp"

#include <algorithm>
#include <array>

#include "container/checksums.hpp"
#include "model/trunk/loading.hpp"
#include "support/checksum.hpp"

namespace waste::engine {
namespace {

/// An extent is checked in pieces of about this size, so that every core takes part.
constexpr std::size_t check_task_bytes = 256 * kib;

/// An embedding without a checksum, as WASTE writes it, is not worth a third more reading at the start: nothing could
/// fail. Its scales, which are in memory, tell whether the file has become another model's.
bool is_known_by_scales(const model::Matrix& matrix, const container::TrunkTensor& tensor) {
  return matrix.access == model::Matrix::Access::by_row && !tensor.code_crc && tensor.scale_bytes() > 0;
}

bool has_same_scales(const io::File& file, const model::Matrix& matrix, const container::TrunkTensor& tensor,
                     std::size_t row) {
  std::array<std::byte, 256> buffer{};
  const auto scales = std::span(buffer).first(std::min(buffer.size(), tensor.row.scale_bytes()));
  const std::size_t offset = row * tensor.row.scale_bytes();
  file.read(tensor.scale_offset + offset, scales);
  return std::ranges::equal(scales, std::span(matrix.stored.scales + offset, scales.size()));
}

}  // namespace

TrunkOnDisk::TrunkOnDisk(const TrunkPlacement& placement, const container::Container& container)
    : placement_(placement),
      container_(container),
      rows_file_(container.trunk_path()),
      block_checksums_(placement.binding().matrices.size()) {
  const auto& matrices = placement.binding().matrices;
  const auto embedding = std::ranges::find(matrices, model::Matrix::Access::by_row,
                                           [](const auto& bound) { return bound.weight->access; });
  for (const auto& [matrix, tensor] : matrices) {
    if (tensor == embedding->tensor && matrix->is_resident()) tied_head_ = matrix;
    if (matrix->access != model::Matrix::Access::table) continue;
    Table& table = tables_[matrix];
    table.codes.tensor = *tensor;
    if (tensor->row.has_scales()) table.scales = Section{container::scales_of(*tensor)};
  }
}

void TrunkOnDisk::load_checksums(const io::File& file, pipeline::Executor& executor, bool read_all,
                                 pipeline::FunctionRef<void()> between_reads) {
  const auto& matrices = placement_.binding().matrices;
  const std::size_t wave = 16 * executor.workers();
  for (std::size_t first = 0; first < matrices.size(); first += wave) {
    between_reads();
    executor.parallel_for(std::min(wave, matrices.size() - first), [&](std::size_t task, std::size_t) {
      const auto [matrix, tensor] = matrices[first + task];
      if (matrix->access == model::Matrix::Access::table)
        return load_table_checksums(file, *tensor, tables_.at(matrix));
      const bool is_in_memory =
          matrix->is_resident() || (matrix->access == model::Matrix::Access::by_row && tied_head_ != nullptr);
      if (is_in_memory || is_known_by_scales(*matrix, *tensor)) return;
      std::vector<std::uint32_t>& checksums = block_checksums_[first + task];
      checksums.resize(container::block_count(*tensor));
      container_.load_block_checksums(*tensor, file, read_all, checksums);
      container_.check_tensor(*tensor, checksums.back(), crc32({matrix->stored.scales, tensor->scale_bytes()}));
    });
  }
}

void TrunkOnDisk::load_table_checksums(const io::File& file, const container::TrunkTensor& tensor, Table& table) const {
  if (!tensor.code_crc && !tensor.scale_crc) return;
  std::vector<std::uint32_t> listed(container::listed_block_count(tensor));
  container_.load_block_checksums(tensor, file, false, listed);
  const auto of_scales = listed.begin() + static_cast<std::ptrdiff_t>(container::block_count(tensor));
  table.codes.checksums.assign(listed.begin(), of_scales);
  if (!table.scales) return;
  Section& scales = *table.scales;
  scales.checksums.assign(of_scales, listed.end());
  if (tensor.has_scale_blocks) return;
  scales.checksums.resize(container::block_count(scales.tensor));
  container_.load_block_checksums(scales.tensor, file, true, scales.checksums);
}

void TrunkOnDisk::check_extent(std::size_t extent, std::span<const std::byte> codes, const io::Source& source,
                               pipeline::Executor& executor) const {
  const std::size_t index = placement_.matrix_of(extent);
  const model::Matrix& matrix = *placement_.binding().matrices[index].weight;
  const container::TrunkTensor& tensor = *placement_.binding().matrices[index].tensor;
  const std::size_t first_row = (extent - matrix.first_extent) * matrix.extent_rows;
  const std::size_t row_bytes = tensor.row.code_bytes();
  const std::size_t task_rows = round_up(divide_up(check_task_bytes, row_bytes), container::block_rows(tensor));
  executor.parallel_for(divide_up(codes.size(), task_rows * row_bytes), [&](std::size_t task, std::size_t) {
    const auto rest = codes.subspan(task * task_rows * row_bytes);
    if (!container::blocks_match(tensor, block_checksums_[index], first_row + task * task_rows,
                                 rest.first(std::min(rest.size(), task_rows * row_bytes)))) {
      container::refuse_tensor(source.name(), tensor);
    }
  });
}

void TrunkOnDisk::read_row(const model::Matrix& matrix, std::size_t row, std::span<float> out,
                           std::vector<std::byte>& buffer) const {
  if (tied_head_ != nullptr) return model::dequantise(tied_head_->stored.slice(row, 1), out);
  const auto& matrices = placement_.binding().matrices;
  const auto bound = std::ranges::find(matrices, &matrix, &model::Bound<model::Matrix>::weight);
  const container::TrunkTensor& tensor = *bound->tensor;
  const std::size_t row_bytes = tensor.row.code_bytes();
  const std::size_t block_rows = container::block_rows(tensor);
  const std::size_t first_row = row / block_rows * block_rows;
  buffer.resize(block_rows * row_bytes);
  const auto codes = std::span(buffer).first(std::min(block_rows, tensor.rows - first_row) * row_bytes);
  rows_file_.read(tensor.code_offset + first_row * row_bytes, codes);
  const bool is_sound =
      is_known_by_scales(matrix, tensor)
          ? !rows_file_.may_have_changed() || has_same_scales(rows_file_, matrix, tensor, row)
          : container::blocks_match(tensor, block_checksums_[bound - matrices.begin()], first_row, codes);
  if (!is_sound) container::refuse_tensor(rows_file_.name(), tensor);
  model::dequantise(
      {tensor.row, 1, &codes[(row - first_row) * row_bytes], matrix.stored.scales + row * tensor.row.scale_bytes()},
      out);
}

}  // namespace waste::engine
