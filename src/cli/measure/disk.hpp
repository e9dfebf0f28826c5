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
  std::size_t depth = 0;  ///< the best number of reads in flight
  bool direct = false;    ///< if not, the rate may be the page cache's
};

/// Reads records at random for about `seconds` while every compute thread is busy, as they are in a run. Half of the
/// time finds the best depth; the rate is that of the other half, so it is not merely the luckiest of the trials.
/// Honours the options' back end, rate limit and direct_io. The container must have experts.
DiskRate measure_disk(const container::Container& container, const PipelineOptions& options, double seconds,
                      const std::stop_token& stop);

/// The same for a model that is not here yet, on a temporary file of about `file_bytes` in `directory`.
DiskRate measure_disk_under(const std::filesystem::path& directory, std::uint64_t file_bytes, std::size_t record_bytes,
                            const PipelineOptions& options, double seconds, const std::stop_token& stop);

}  // namespace waste::measure
