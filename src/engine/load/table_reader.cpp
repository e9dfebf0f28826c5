#include "engine/load/table_reader.hpp"

#include <algorithm>

#include "container/checksums.hpp"
#include "model/trunk/loading.hpp"

namespace waste::engine {
namespace {

/// Room for all the reads of two positions, so that a token's are done by the time that it needs them.
constexpr std::size_t table_buffers = 64;

/// What is read for a row: its block if that is to be checked, and else the row alone.
struct RowSpan {
  std::size_t first = 0;
  std::size_t count = 1;

  RowSpan(const TrunkOnDisk::Section& section, std::size_t row) : first(row) {
    if (!section.tensor.code_crc) return;
    first = round_down(row, container::block_rows(section.tensor));
    count = std::min(container::block_rows(section.tensor), section.tensor.rows - first);
  }
};

pipeline::Extent extent_of(const TrunkOnDisk::Section& section, std::size_t row) {
  const RowSpan span(section, row);
  const std::size_t row_bytes = section.tensor.row.code_bytes();
  return {section.tensor.code_offset + span.first * row_bytes, span.count * row_bytes};
}

const std::byte* row_in(const pipeline::TrunkStream::Lease& lease, const TrunkOnDisk::Section& section,
                        std::size_t row) {
  return &lease.bytes()[(row - RowSpan(section, row).first) * section.tensor.row.code_bytes()];
}

pipeline::TrunkStream::Limits table_limits(const model::Network& network, const model::TrunkBinding& trunk) {
  pipeline::TrunkStream::Limits limits{2 * TableReader::capacity * network.inventory().tables.rows, 0, table_buffers};
  const auto admit = [&](const container::TrunkTensor& tensor) {
    limits.extent_bytes = std::max(limits.extent_bytes, container::block_rows(tensor) * tensor.row.code_bytes());
  };
  for (const auto& [matrix, tensor] : trunk.matrices) {
    if (matrix->access != model::Matrix::Access::table) continue;
    admit(*tensor);
    if (tensor->row.has_scales()) admit(container::scales_of(*tensor));
  }
  return limits;
}

}  // namespace

std::uint64_t TableReader::bytes(const model::Network& network, const model::TrunkBinding& trunk) {
  if (network.inventory().tables.rows == 0) return 0;
  const pipeline::TrunkStream::Limits limits = table_limits(network, trunk);
  return limits.buffers * pipeline::TrunkStream::buffer_bytes(limits.extent_bytes) + limits.extent_bytes +
         limits.extents * (2 * sizeof(pipeline::Extent) + sizeof(Wanted));
}

TableReader::TableReader(const model::Network& network, const TrunkOnDisk& trunk, ModelFiles& files,
                         pipeline::Pipeline& pipeline)
    : network_(network), trunk_(trunk), rows_(network.inventory().tables.rows) {
  const pipeline::TrunkStream::Limits limits = table_limits(network, trunk.placement().binding());
  wanted_.reserve(capacity * rows_.size());
  extents_.reserve(limits.extents);
  scales_.resize(limits.extent_bytes);
  stream_ = files.stream_extents(pipeline, limits, [this](std::size_t extent, auto bytes, const io::Source& source) {
    check(extent, bytes, source);
  });
}

void TableReader::clear() {
  wanted_.clear();
  extents_.clear();
}

void TableReader::add(std::span<const Token> tokens, std::span<float> stream_row) {
  network_.look_up(tokens, rows_);
  float* values = &stream_row[network_.residual().width()];
  for (const auto& [matrix, row] : rows_) {
    const TrunkOnDisk::Table& table = trunk_.table(*matrix);
    wanted_.push_back({&table, row, values, extents_.size()});
    if (table.scales) extents_.push_back(extent_of(*table.scales, row));
    extents_.push_back(extent_of(table.codes, row));
    values += matrix->cols();
  }
}

void TableReader::finish(std::size_t first, std::size_t count, pipeline::CancelCheck cancelled) {
  for (const Wanted& wanted : std::span(wanted_).subspan(first * rows_.size(), count * rows_.size())) {
    const TrunkOnDisk::Table& table = *wanted.table;
    const kernels::RowFormat& format = table.codes.tensor.row;
    std::size_t extent = wanted.first_extent;
    if (table.scales) {
      const auto lease = stream_->acquire(extent++, cancelled);
      std::copy_n(row_in(lease, *table.scales, wanted.row), format.scale_bytes(), scales_.begin());
    }
    const auto lease = stream_->acquire(extent, cancelled);
    model::dequantise({format, 1, row_in(lease, table.codes, wanted.row), scales_.data()},
                      {wanted.values, format.cols});
  }
}

void TableReader::check(std::size_t extent, std::span<const std::byte> bytes, const io::Source& source) const {
  const Wanted& wanted = *std::prev(std::ranges::upper_bound(wanted_, extent, {}, &Wanted::first_extent));
  const TrunkOnDisk::Table& table = *wanted.table;
  const TrunkOnDisk::Section& section = table.scales && extent == wanted.first_extent ? *table.scales : table.codes;
  if (section.tensor.code_crc &&
      !container::blocks_match(section.tensor, section.checksums, RowSpan(section, wanted.row).first, bytes)) {
    container::refuse_tensor(source.name(), section.tensor);
  }
}

}  // namespace waste::engine
