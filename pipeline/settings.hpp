#pragma once

#include <cstddef>

namespace waste::pipeline {

/// These decide speed, never a result. Every depth is at least 1.
struct Settings {
  std::size_t io_depth = 4;           ///< reads in flight
  std::size_t fetch_queue = 1024;     ///< demands and hints waiting to be read
  std::size_t ready_queue = 64;       ///< experts being read for, or waiting for, a worker
  std::size_t merge_queue = 64;       ///< experts being computed or waiting for their turn to be summed
  std::size_t prefetch_distance = 1;  ///< banks ahead; 0 is off
  std::size_t prefetch_width = 0;     ///< experts per token and predicted bank; 0 adapts
  bool serial = false;                ///< never read and compute at once
};

}  // namespace waste::pipeline
