#pragma once
// What bounds generation, judged from the engine's counters.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "waste/model.hpp"
#include "waste/stats.hpp"

namespace waste {

/// What only measuring the machine and opening the container can tell.
struct MachineFacts {
  double ram_bytes_per_s = 0;
  double disk_bytes_per_s = 0;
  std::size_t disk_depth = 0;  ///< the best number of reads in flight
  std::size_t idle_cores = 0;
  bool has_faster_isa = false;
  bool has_vq_experts = false;
};

/// An engine's counters at both ends of the span to judge, and how it was opened.
struct Evidence {
  Stats before;
  Stats after;
  MemoryPlan memory;
  PipelineOptions options;
  std::uint64_t expert_bytes = 0;  ///< of the whole model
  std::optional<MachineFacts> machine;

  /// The engine's time, without any that it stood idle.
  double seconds() const { return after.prefill_s + after.decode_s - before.prefill_s - before.decode_s; }
  double read_bytes_per_s() const;
  /// The rate at which generation passed through weights. Tokens that share a step count once.
  double weight_bytes_per_s() const;
};

struct Bottleneck {
  std::string cause;     ///< "disk", "RAM", "computing", or the flags that hold the run back
  std::string sentence;  ///< with the figures behind it, and the flag that would help
};

/// Empty if no token was generated in the span.
Bottleneck find_bottleneck(const Evidence& evidence);
inline std::string name_bottleneck(const Evidence& evidence) { return find_bottleneck(evidence).sentence; }

}  // namespace waste
