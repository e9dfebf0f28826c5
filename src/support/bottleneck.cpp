#include "support/bottleneck.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "support/sizes.hpp"

namespace waste {
namespace {

/// Shares of the time for which the cores wait. A setting is named sooner than the disk, as it is free to change.
constexpr double some_waiting = 0.1;
constexpr double much_waiting = 0.25;
/// Shares of a limit. At the second, no setting could draw more from the disk.
constexpr double near_limit = 0.7;
constexpr double at_limit = 0.9;

struct Hindrance {
  std::string flag;
  std::string effect;
};

/// Those that were made shorter than the default, and at most `longest`, and that filled up.
std::vector<Hindrance> full_queues(const Evidence& evidence, std::size_t longest) {
  const PipelineOptions defaults;
  std::vector<Hindrance> found;
  const auto check = [&](std::string_view flag, std::string_view stage_name, std::size_t PipelineOptions::* field) {
    const std::vector<StageStats>& stages = evidence.after.pipeline.stages;
    const auto stage = std::ranges::find(stages, stage_name, &StageStats::name);
    const std::size_t cap = evidence.options.*field;
    if (cap >= defaults.*field || cap > longest || stage == stages.end() || stage->peak_queue < cap) return;
    found.push_back({fmt::format("{} {}", flag, cap), fmt::format("sat at its cap (default {})", defaults.*field)});
  };
  check("--fetch-queue", "fetch", &PipelineOptions::fetch_queue);
  check("--ready-queue", "decode", &PipelineOptions::ready_queue);
  check("--merge-queue", "merge", &PipelineOptions::merge_queue);
  return found;
}

/// The settings that leave the disk idle while the cores wait for it.
std::vector<Hindrance> hindrances_to_reading(const Evidence& evidence) {
  const PipelineOptions& options = evidence.options;
  const PipelineOptions defaults;
  std::vector<Hindrance> found = full_queues(evidence, 2 * std::max(options.io_depth, defaults.io_depth));
  if (options.io_depth < defaults.io_depth) {
    found.push_back({fmt::format("--io-depth {}", options.io_depth),
                     fmt::format("keeps few reads in flight (default {})", defaults.io_depth)});
  }
  if (evidence.after.pipeline.io_backend == "threads" && options.io_threads < options.io_depth) {
    found.push_back({fmt::format("--io-threads {}", options.io_threads),
                     fmt::format("cannot keep {} reads in flight", options.io_depth)});
  }
  if (options.prefetch_distance == 0) {
    found.push_back({"--prefetch-distance 0",
                     fmt::format("starts no read before it is needed (default {})", defaults.prefetch_distance)});
  } else if (options.prefetch_width == 1) {
    found.push_back({"--prefetch-width 1", "reads one expert ahead in each layer (default: adaptive)"});
  }
  return found;
}

Bottleneck blame_settings(const std::vector<Hindrance>& hindrances, std::string_view figures) {
  Bottleneck found{.sentence = fmt::format("A setting is the bottleneck ({}): ", figures)};
  for (const Hindrance& each : hindrances) {
    found.sentence += fmt::format("{}{} {}", found.cause.empty() ? "" : "; ", each.flag, each.effect);
    found.cause += fmt::format("{}{}", found.cause.empty() ? "" : " ", each.flag);
  }
  found.sentence += '.';
  return found;
}

std::string disk_remedy(const Evidence& evidence, double disk_share) {
  const PipelineOptions& options = evidence.options;
  const MemoryPlan& memory = evidence.memory;
  const std::uint64_t steps = evidence.after.decode_steps - evidence.before.decode_steps;
  const std::uint64_t read = evidence.after.pipeline.bytes_read - evidence.before.pipeline.bytes_read;
  if (2 * memory.streamed_trunk_bytes * steps > read) {
    return fmt::format("--budget {}M would keep the trunk in RAM", divide_up(memory.recommended_bytes, mib));
  }
  if (memory.expert_cache_bytes >= evidence.expert_bytes) {
    return "the cache is still filling, and run --learn makes later runs start with it full";
  }
  const char* more_cache = options.cache_bytes ? "--cache" : "--budget";
  if (!evidence.machine || disk_share >= near_limit) {
    return fmt::format("a larger {} would read less, and --mirror would add a drive", more_cache);
  }
  if (evidence.machine->disk_depth > options.io_depth) {
    return fmt::format("a larger {} would read less, and --io-depth {} would keep the drive busier", more_cache,
                       evidence.machine->disk_depth);
  }
  return fmt::format("a larger {} would read less, and --prefetch-distance {} would start reads sooner", more_cache,
                     options.prefetch_distance + 1);
}

std::optional<Bottleneck> blame_reading(const Evidence& evidence) {
  const PipelineOptions& options = evidence.options;
  const double waiting = (evidence.after.pipeline.io_wait_s - evidence.before.pipeline.io_wait_s) / evidence.seconds();
  if (waiting < some_waiting) return std::nullopt;
  const double rate = evidence.read_bytes_per_s();
  std::string figures = fmt::format("the cores wait for reads {:.0f}% of the time", 100 * std::min(waiting, 1.0));
  if (const auto cap = static_cast<double>(options.io_limit_bytes_per_s); cap > 0 && rate >= near_limit * cap) {
    const std::string effect = fmt::format("holds them to {}/s", format_size(options.io_limit_bytes_per_s));
    return blame_settings({{"--io-limit", effect}}, figures);
  }
  if (options.serial) return blame_settings({{"--serial", "never reads while computing"}}, figures);

  const double share = evidence.machine && rate > 0 ? rate / std::max(rate, evidence.machine->disk_bytes_per_s) : 0;
  if (evidence.machine) figures += fmt::format(", and those run at {:.0f}% of the disk's limit", 100 * share);
  const std::vector<Hindrance> hindrances = hindrances_to_reading(evidence);
  if (!hindrances.empty() && (share < at_limit || !evidence.machine || rate >= evidence.machine->disk_bytes_per_s)) {
    return blame_settings(hindrances, figures);
  }
  if (waiting < much_waiting) return std::nullopt;
  std::string sentence = fmt::format("The disk is the bottleneck ({}): {}", figures, disk_remedy(evidence, share));
  for (const Hindrance& each : hindrances) sentence += fmt::format("; also, {} {}", each.flag, each.effect);
  return Bottleneck{"disk", sentence + '.'};
}

Bottleneck blame_computing(const Evidence& evidence) {
  const PipelineStats& pipeline = evidence.after.pipeline;
  const double rate = evidence.weight_bytes_per_s();
  const MachineFacts machine = evidence.machine.value_or(MachineFacts{});
  const double share = rate / std::max(rate, machine.ram_bytes_per_s);
  const std::string figures = evidence.machine
                                  ? fmt::format("weights move at {:.0f}% of RAM's rate", 100 * share)
                                  : fmt::format("weights move at {}/s", format_size(static_cast<std::uint64_t>(rate)));

  std::vector<Hindrance> hindrances = full_queues(evidence, std::max<std::size_t>(pipeline.threads, 1) - 1);
  if (machine.idle_cores > 0) {
    hindrances.push_back({fmt::format("--threads {}", pipeline.threads),
                          fmt::format("leaves {} of the cores idle", machine.idle_cores)});
  }
  if (machine.has_faster_isa && share < near_limit) {
    hindrances.push_back({fmt::format("--isa {}", pipeline.isa), "has slower kernels than --isa auto"});
  }
  if (!hindrances.empty()) return blame_settings(hindrances, figures);

  if (!evidence.machine) {
    return {"computing", fmt::format("The cores or RAM set the pace ({}), and seldom wait for the disk.", figures)};
  }
  if (share >= near_limit) {
    return {"RAM",
            fmt::format("RAM is the bottleneck ({}): only fewer bits help, from convert --trunk-bits and --bits.",
                        figures)};
  }
  return {"computing", fmt::format("Computing is the bottleneck ({}): {}.", figures,
                                   machine.has_vq_experts ? "convert --format nibble makes experts that compute faster"
                                                          : "--threads can help only on a machine with more cores")};
}

}  // namespace

double Evidence::read_bytes_per_s() const {
  return seconds() > 0 ? static_cast<double>(after.pipeline.bytes_read - before.pipeline.bytes_read) / seconds() : 0;
}

double Evidence::weight_bytes_per_s() const {
  const auto steps = static_cast<double>(after.decode_steps - before.decode_steps);
  const double decode_s = after.decode_s - before.decode_s;
  return decode_s > 0 ? steps * static_cast<double>(memory.trunk_bytes + memory.token_expert_bytes) / decode_s : 0;
}

Bottleneck find_bottleneck(const Evidence& evidence) {
  if (evidence.weight_bytes_per_s() <= 0) return {};
  const std::optional<Bottleneck> reading = blame_reading(evidence);
  return reading ? *reading : blame_computing(evidence);
}

}  // namespace waste
