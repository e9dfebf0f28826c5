#pragma once

#include <cstddef>
#include <string>

#include "cli/measure/disk.hpp"
#include "cli/measure/workload.hpp"
#include "waste/model.hpp"

namespace waste::measure {

struct Evidence {
  Decoding decoding;
  MemoryPlan memory;
  PipelineOptions options;
  DiskRate disk;
  double memory_s = 0;  ///< for a token's weights to come from RAM
  std::size_t idle_cores = 0;
  bool has_faster_isa = false;
  bool has_vq_experts = false;
  bool cache_holds_model = false;
};

/// One sentence: what bounds generation, and the flag that would help.
std::string name_bottleneck(const Evidence& evidence);

}  // namespace waste::measure
