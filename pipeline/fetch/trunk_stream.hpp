#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "pipeline/pipeline.hpp"

namespace waste::pipeline {

struct Extent {
  std::uint64_t offset = 0;
  std::size_t bytes = 0;
};

/// Throws if extents[index], just read from `source`, is not sound. Called on the thread that acquires it.
using ExtentCheck = std::function<void(std::size_t index, std::span<const std::byte> bytes, const io::Source& source)>;

/// Reads a cyclic list of extents ahead of their use, into a ring of buffers, sharing a pipeline's reader, depth and
/// stats. Reading starts at the first acquire(). One caller at a time. Destroy it before the pipeline.
class TrunkStream {
  class Ring;

 public:
  /// Keeps an extent in memory. Its buffer is refilled once the lease is gone, so drop it before the next acquire().
  class Lease {
   public:
    /// Aligned as the extent's offset is, up to io::block_bytes.
    std::span<const std::byte> bytes() const { return bytes_; }

   private:
    friend class TrunkStream;
    struct Release {
      std::size_t buffer;
      void operator()(Ring* ring) const;
    };
    Lease(Ring& ring, std::size_t buffer, std::span<const std::byte> bytes) : ring_(&ring, {buffer}), bytes_(bytes) {}

    std::unique_ptr<Ring, Release> ring_;
    std::span<const std::byte> bytes_;
  };

  struct Limits {
    std::size_t extents = 0;
    std::size_t extent_bytes = 0;
    std::size_t buffers = 0;
  };

  /// The memory of one buffer.
  static std::size_t buffer_bytes(std::size_t largest_extent_bytes);

  TrunkStream(Pipeline& pipeline, Copies file, std::vector<Extent> extents, std::size_t buffers,
              ExtentCheck check = {});
  /// For small extents that differ from step to step, such as a table's rows: it reads only what start() is given, with
  /// a read in flight for each free buffer. Its caller need not be the pipeline's.
  TrunkStream(Pipeline& pipeline, Copies file, Limits limits, ExtentCheck check = {});
  /// Waits for reads in flight. No lease may remain.
  ~TrunkStream();

  /// Drops the list and what was read of it, and starts to read these, once. They must be within the Limits, and no
  /// lease may remain. Allocates nothing.
  void start(std::span<const Extent> extents);

  /// Waits for extents[index]. Any index works; the one after the last acquired is the quick one. One that fails its
  /// check is read again, from another copy if there is one. Throws io::Error, Cancelled or what the check threw, and
  /// stays usable. Needs a buffer that is not leased.
  Lease acquire(std::size_t index, CancelCheck cancelled = {});

 private:
  std::unique_ptr<Ring> ring_;
  ExtentCheck check_;
};

}  // namespace waste::pipeline
