#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>

#include "io/memory.hpp"

namespace waste::pipeline {

/// Lets compute threads make the cache's pages resident shortly before reads need them. Left to the reads, the one I/O
/// thread would clear every page, at about the rate of a fast drive.
class PageBacker {
 public:
  PageBacker(const io::Memory& memory, std::size_t lead_bytes) : memory_(memory), lead_bytes_(lead_bytes) {}

  /// Reads have been given the first `used_bytes`, and may be given `limit_bytes`. One caller at a time.
  void follow(std::size_t used_bytes, std::size_t limit_bytes) {
    wanted_ = std::min(used_bytes + lead_bytes_, limit_bytes) / io::huge_page_bytes;
    const std::size_t used = used_bytes / io::huge_page_bytes;
    for (std::size_t next = next_; next < used && !next_.compare_exchange_weak(next, used);) {
    }
  }

  /// The memory from `bytes` on was given back. Not while back_next() may run.
  void forget_from(std::size_t bytes) {
    next_ = std::min<std::size_t>(next_, bytes / io::huge_page_bytes);
    wanted_ = std::min<std::size_t>(wanted_, bytes / io::huge_page_bytes);
  }

  bool behind() const { return next_ < wanted_; }

  /// Backs one huge page's worth, if any is due. Thread-safe, and changes no byte.
  void back_next() {
    for (std::size_t next = next_; next < wanted_;) {
      if (next_.compare_exchange_weak(next, next + 1)) {
        return memory_.back(next * io::huge_page_bytes, io::huge_page_bytes);
      }
    }
  }

 private:
  const io::Memory& memory_;
  std::size_t lead_bytes_;
  std::atomic<std::size_t> next_ = 0;  ///< both count huge pages
  std::atomic<std::size_t> wanted_ = 0;
};

}  // namespace waste::pipeline
