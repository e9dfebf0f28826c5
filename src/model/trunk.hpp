#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "container/container.hpp"
#include "io/file.hpp"
#include "io/memory.hpp"
#include "model/weights.hpp"
#include "pipeline/executor/executor.hpp"
#include "pipeline/fetch/trunk_stream.hpp"

namespace waste::model {

/// Joins declared weights to a container's tensors, decides which stay in memory, and loads those. Scales, vectors
/// and the matrices that are used out of turn always stay. `weights` and `manifest` must outlive it.
class Trunk {
 public:
  /// Told of bytes done and their total, between reads; may throw to stop.
  using LoadProgress = pipeline::FunctionRef<void(std::uint64_t, std::uint64_t)>;

  /// Sets each matrix's format, and reads nothing. Throws, naming `source`, if a tensor is missing or misshapen.
  Trunk(Weights& weights, const container::Manifest& manifest, std::string_view prefix, std::string_view source);

  /// What load() takes, as things stand.
  std::uint64_t resident_bytes() const;
  std::uint64_t streamed_bytes() const;

  /// Keeps up to `bytes` of the codes that can be streamed, evenly through the model so that the disk is never
  /// without work, and streams the rest. Until this is called all are kept.
  void keep_at_most(std::uint64_t bytes);
  /// The streamed parts of trunk.bin in their order of use, and the size of the largest.
  const std::vector<pipeline::Extent>& extents() const { return extents_; }
  std::size_t largest_extent_bytes() const;

  /// Checks what it loads. What stays on disk is checked at each read, and also now if `check_unread` or if the
  /// container lists no checksums for its blocks.
  void load(const container::Container& container, const io::File& file, pipeline::Executor& executor,
            bool check_unread, LoadProgress progress = {});
  /// Pins the loaded part in RAM; false where that is not allowed.
  bool lock() { return memory_.lock(); }

  /// Throws, naming `source` and the tensor, unless `codes` are those of extents()[index].
  void check_extent(std::size_t index, std::span<const std::byte> codes, const io::Source& source,
                    pipeline::Executor& executor) const;
  /// One row of an Access::by_row matrix, checked. One caller at a time.
  void read_row(const io::File& file, const Matrix& matrix, std::size_t row, std::span<float> out);

 private:
  template <class T>
  struct Bound {
    T* weight;
    const container::TrunkTensor* tensor;
    std::span<std::uint32_t> block_checksums;  ///< filled for a matrix whose codes stay on disk
  };

  void check_matrices(const container::Container& container, const io::File& file, pipeline::Executor& executor,
                      bool check_unread, pipeline::FunctionRef<void()> between_reads) const;

  std::vector<Bound<Matrix>> matrices_;
  std::vector<Bound<Vector>> vectors_;
  std::vector<pipeline::Extent> extents_;
  std::vector<std::size_t> extent_matrices_;  ///< for each extent, its place in matrices_
  io::Memory memory_;
  std::vector<std::byte> block_;
};

}  // namespace waste::model
