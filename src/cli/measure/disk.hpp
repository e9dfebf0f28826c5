#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <stop_token>

#include "container/container.hpp"
#include "waste/pipeline_options.hpp"

namespace waste::measure {

struct DiskRate {
  double bytes_per_s = 0;
  std::size_t depth = 0;  ///< reads in flight
  bool direct = false;    ///< if not, the rate may be the page cache's
  /// What submitting and serving a read takes from each of the compute threads.
  double cores_s_per_byte = 0;
};

enum class DiskProbe {
  /// At the options' depth.
  run,
  /// Half of the time finds the best depth; the rate is that of the other half, so it is not merely the luckiest of the
  /// trials.
  limit,
};

/// Reads records at random for about `seconds`, with every compute thread busy. Honours the options' back end, rate
/// limit and direct_io. The container must have experts.
DiskRate measure_disk(const container::Container& container, const PipelineOptions& options, double seconds,
                      const std::stop_token& stop, DiskProbe probe = DiskProbe::run);

/// DiskProbe::run for a model that is not here yet, on a temporary file of about `file_bytes` in `directory`.
DiskRate measure_disk_under(const std::filesystem::path& directory, std::uint64_t file_bytes, std::size_t record_bytes,
                            const PipelineOptions& options, double seconds, const std::stop_token& stop);

}  // namespace waste::measure
