#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "model/trunk/binding.hpp"
#include "pipeline/fetch/trunk_stream.hpp"

namespace waste::engine {

/// Decides which of the trunk stays in memory. Vectors and the matrices that are used out of turn always do, as do all
/// scales but a table's.
class TrunkPlacement {
 public:
  explicit TrunkPlacement(model::TrunkBinding binding) : binding_(std::move(binding)) {}

  const model::TrunkBinding& binding() const { return binding_; }

  /// As things stand, with room for the checksums of what is left on disk.
  std::uint64_t resident_bytes() const;
  std::uint64_t streamed_bytes() const;

  /// Keeps up to `bytes` of the codes that can be streamed, evenly through the model so that the disk is never
  /// without work, and streams the rest. Until this is called all are kept.
  void keep_at_most(std::uint64_t bytes);
  /// The streamed parts of trunk.bin in their order of use, and the size of the largest.
  const std::vector<pipeline::Extent>& extents() const { return extents_; }
  std::size_t largest_extent_bytes() const;
  /// The place in binding().matrices of the matrix that an extent is part of.
  std::size_t matrix_of(std::size_t extent) const { return extent_matrices_[extent]; }

 private:
  void stream(std::size_t matrix);

  model::TrunkBinding binding_;
  std::vector<pipeline::Extent> extents_;
  std::vector<std::size_t> extent_matrices_;
};

}  // namespace waste::engine
