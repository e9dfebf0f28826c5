#include "cli/measure/limits.hpp"

#include <algorithm>

#include "cli/measure/workbench.hpp"
#include "io/system.hpp"

namespace waste::measure {

void Limits::raise_to(const Evidence& run) {
  ram_bytes_per_s = std::max(ram_bytes_per_s, run.weight_bytes_per_s());
  disk.bytes_per_s = std::max(disk.bytes_per_s, run.read_bytes_per_s());
}

Limits measure_limits(const engine::Description& description, const MemoryPlan& memory, PipelineOptions options,
                      const std::stop_token& stop) {
  constexpr double disk_s = 2;
  constexpr std::size_t passes = 9;
  options.trace_file.clear();
  Limits limits;
  if (!description.manifest().banks.empty())
    limits.disk = measure_disk(*description.container(), options, disk_s, stop, DiskProbe::limit);
  // More than a quick estimate takes, since a server's few cores may share a cache of hundreds of MiB.
  Workbench workbench(options, 4 * uncached_bytes(engine::choose_threads(options), memory.budget_bytes / 8));
  limits.ram_bytes_per_s = median_of(passes, [&] { return workbench.read_bytes_per_s(); });
  return limits;
}

MachineFacts machine_facts(const Limits& limits, const engine::Description& description, const PipelineStats& run) {
  return {.ram_bytes_per_s = limits.ram_bytes_per_s,
          .disk_bytes_per_s = limits.disk.bytes_per_s,
          .disk_depth = limits.disk.depth,
          .idle_cores = io::usable_cores() - std::min(io::usable_cores(), run.threads),
          .has_faster_isa = run.isa != kernels::isa_name(kernels::supported_isas().back()),
          .has_vq_experts = description.manifest().record.format.encoding == kernels::ExpertEncoding::vq};
}

}  // namespace waste::measure
