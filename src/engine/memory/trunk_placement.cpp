#include "engine/memory/trunk_placement.hpp"

#include <algorithm>

#include "container/checksums.hpp"
#include "kernels/trunk/trunk_kernels.hpp"
#include "model/trunk/loading.hpp"

namespace waste::engine {
namespace {

/// Smaller reads cost more in latency than they save in memory, so such matrices are the first to be kept.
constexpr std::size_t small_matrix_bytes = mib;

static_assert(kernels::TrunkKernels::row_tile % container::most_block_rows == 0, "an extent is whole blocks");

}  // namespace

std::uint64_t TrunkPlacement::resident_bytes() const {
  std::uint64_t bytes = model::loaded_bytes(binding_);
  for (const auto& bound : binding_.matrices) {
    bytes += model::loaded_size(container::listed_block_count(*bound.tensor) * sizeof(std::uint32_t));
  }
  return bytes;
}

std::uint64_t TrunkPlacement::streamed_bytes() const {
  std::uint64_t bytes = 0;
  for (const pipeline::Extent& extent : extents_) bytes += extent.bytes;
  return bytes;
}

std::size_t TrunkPlacement::largest_extent_bytes() const {
  return extents_.empty() ? 0 : std::ranges::max(extents_, {}, &pipeline::Extent::bytes).bytes;
}

void TrunkPlacement::keep_at_most(std::uint64_t bytes) {
  const auto size_of = [&](std::size_t matrix) {
    return model::loaded_size(binding_.matrices[matrix].tensor->code_bytes());
  };
  std::vector<std::size_t> streamed;
  std::uint64_t streamable_bytes = 0;
  for (std::size_t index = 0; index < binding_.matrices.size(); ++index) {
    model::Matrix& matrix = *binding_.matrices[index].weight;
    matrix.extent_rows = 0;
    if (matrix.access != model::Matrix::Access::whole) continue;
    streamed.push_back(index);
    streamable_bytes += size_of(index);
  }
  const auto keep_if = [&](auto wanted) {
    std::erase_if(streamed, [&](std::size_t matrix) {
      const std::uint64_t size = size_of(matrix);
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
  for (const std::size_t matrix : streamed) stream(matrix);
}

void TrunkPlacement::stream(std::size_t matrix) {
  const auto [weight, tensor] = binding_.matrices[matrix];
  const std::size_t row_bytes = tensor->row.code_bytes();
  const std::size_t fitting = std::max<std::size_t>(1, model::trunk_read_bytes / row_bytes);
  const std::size_t tile = kernels::TrunkKernels::row_tile;
  weight->extent_rows = fitting < tile ? fitting : fitting / tile * tile;
  weight->first_extent = extents_.size();
  for (std::size_t row = 0; row < tensor->rows; row += weight->extent_rows) {
    extents_.push_back(
        {tensor->code_offset + row * row_bytes, std::min(weight->extent_rows, tensor->rows - row) * row_bytes});
  }
  extent_matrices_.resize(extents_.size(), matrix);
}

}  // namespace waste::engine
