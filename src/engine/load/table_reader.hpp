#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/load/model_files.hpp"
#include "engine/load/trunk_on_disk.hpp"
#include "model/network.hpp"

namespace waste::engine {

/// Reads the table rows of some positions through the pipeline, checks them, and puts their values in the positions'
/// rows of the residual stream. One caller at a time, who need not have the model. Allocates nothing after
/// construction.
class TableReader {
 public:
  /// The positions that it takes at once.
  static constexpr std::size_t capacity = max_sessions + model::most_tentative_rows;

  /// 0 for a model without tables.
  static std::uint64_t bytes(const model::Network& network, const model::TrunkBinding& trunk);

  /// The arguments must outlive it, and the model must have a table.
  TableReader(const model::Network& network, const TrunkOnDisk& trunk, ModelFiles& files, pipeline::Pipeline& pipeline);
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;

  /// Forgets the positions added so far.
  void clear();
  /// `tokens` are as for Network::look_up().
  void add(std::span<const Token> tokens, std::span<float> stream_row);
  /// Returns at once.
  void start() { stream_->start(extents_); }
  /// Waits for those of the positions, counted in the order added. An error concerns no others.
  void finish(std::size_t first, std::size_t count, pipeline::CancelCheck cancelled = {});

 private:
  struct Wanted {
    const TrunkOnDisk::Table* table;
    std::size_t row;
    float* values;
    std::size_t first_extent;  ///< that of its scales, if it has any, and then that of its codes
  };

  void check(std::size_t extent, std::span<const std::byte> bytes, const io::Source& source) const;

  const model::Network& network_;
  const TrunkOnDisk& trunk_;
  std::vector<model::TableRow> rows_;  ///< of one position
  std::vector<Wanted> wanted_;
  std::vector<pipeline::Extent> extents_;
  std::vector<std::byte> scales_;  ///< of one row
  std::unique_ptr<pipeline::TrunkStream> stream_;
};

}  // namespace waste::engine
