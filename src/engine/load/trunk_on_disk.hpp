#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "container/container.hpp"
#include "engine/memory/trunk_placement.hpp"
#include "io/file.hpp"
#include "pipeline/executor/executor.hpp"

namespace waste::engine {

/// The matrices whose codes stay on disk, and the checksums by which each read of them is checked. The arguments of
/// the constructor must outlive it.
class TrunkOnDisk {
 public:
  /// The codes of `tensor`, with the checksums of their blocks unless it has no CRC.
  struct Section {
    container::TrunkTensor tensor;
    std::vector<std::uint32_t> checksums;
  };
  /// An Access::table matrix.
  struct Table {
    Section codes;
    std::optional<Section> scales;
  };

  TrunkOnDisk(const TrunkPlacement& placement, const container::Container& container);

  const TrunkPlacement& placement() const { return placement_; }

  /// For after model::load_trunk(), whose scales it checks. Reads and checks the codes too if `read_all`, or if the
  /// container lists no checksums for their blocks. A table is too large to read for `read_all` alone.
  void load_checksums(const io::File& file, pipeline::Executor& executor, bool read_all,
                      pipeline::FunctionRef<void()> between_reads);

  /// Throws, naming `source` and the tensor, unless `codes` are those of that extent.
  void check_extent(std::size_t extent, std::span<const std::byte> codes, const io::Source& source,
                    pipeline::Executor& executor) const;
  const Table& table(const model::Matrix& matrix) const { return tables_.at(&matrix); }
  /// One row of an Access::by_row matrix, checked, or from memory if a tied head is there. `buffer` is scratch.
  void read_row(const model::Matrix& matrix, std::size_t row, std::span<float> out,
                std::vector<std::byte>& buffer) const;

 private:
  void load_table_checksums(const io::File& file, const container::TrunkTensor& tensor, Table& table) const;

  const TrunkPlacement& placement_;
  const container::Container& container_;
  io::File rows_file_;
  std::vector<std::vector<std::uint32_t>> block_checksums_;  ///< for each bound matrix; empty if it is resident
  std::map<const model::Matrix*, Table> tables_;
  const model::Matrix* tied_head_ = nullptr;  ///< if it is resident
};

}  // namespace waste::engine
