#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace waste {

enum class Isa { automatic, portable, avx2, avx512, neon };
enum class IoBackend { automatic, uring, threads };

/// How experts are fetched and computed. Only `isa` can change a result; the rest decide speed.
struct PipelineOptions {
  Isa isa = Isa::automatic;
  std::size_t threads = 0;  ///< 0: the physical cores that affinity and the cgroup quota allow
  std::vector<int> cpus;    ///< pins the compute threads; empty leaves them free

  IoBackend io = IoBackend::automatic;
  bool direct_io = true;                   ///< bypass the page cache where the filesystem allows
  std::size_t io_depth = 4;                ///< reads in flight
  std::size_t io_threads = 4;              ///< readers of the `threads` back end
  std::uint64_t io_limit_bytes_per_s = 0;  ///< 0: no limit

  std::size_t fetch_queue = 1024;     ///< demands and hints waiting to be read
  std::size_t ready_queue = 64;       ///< experts being read for, or waiting for, a worker
  std::size_t merge_queue = 64;       ///< experts being computed or waiting for their turn to be summed
  std::size_t prefetch_distance = 1;  ///< layers ahead; 0 is off
  std::size_t prefetch_width = 0;     ///< experts per predicted layer; 0 adapts to precision and the disk's load

  /// Caps the expert cache inside the budget. A cap below the smallest cache that works, 0 say, gives that one.
  std::optional<std::uint64_t> cache_bytes;
  bool serial = false;  ///< read a layer's experts, then compute: the baseline without overlap
  /// If set, receives a timeline in Chrome trace format on close. An engine tells on_note if that write fails.
  std::filesystem::path trace_file;
};

}  // namespace waste
