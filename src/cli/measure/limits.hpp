#pragma once

#include <stop_token>

#include "cli/measure/disk.hpp"
#include "engine/load/description.hpp"
#include "support/bottleneck.hpp"

namespace waste::measure {

struct Limits {
  double ram_bytes_per_s = 0;
  DiskRate disk;

  /// A short probe can come out slower than a run, and a small model fits in the processor's caches. What a run
  /// reached is possible, so the limits rise to it.
  void raise_to(const Evidence& run);
};

/// Takes about three seconds, and at most half of the plan's budget. `description` must be a container's.
Limits measure_limits(const engine::Description& description, const MemoryPlan& memory, PipelineOptions options,
                      const std::stop_token& stop);

/// What the run's bottleneck is judged against.
MachineFacts machine_facts(const Limits& limits, const engine::Description& description, const PipelineStats& run);

}  // namespace waste::measure
