#include "cli/flags/engine_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "cli/flags/saved_tuning.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

constexpr std::size_t most_threads = 1024;
constexpr std::size_t deepest_queue = 65536;

/// As 0-2,6-8. A bad list is a failure rather than wrong usage, as it is in WASTE.
std::vector<int> parse_cpus(std::string_view list) {
  constexpr std::uint64_t highest_cpu = 4095;
  std::vector<int> cpus;
  try {
    for (std::size_t begin = 0; begin <= list.size();) {
      const std::string_view range = list.substr(begin, list.find(',', begin) - begin);
      const std::size_t dash = range.find('-');
      const std::uint64_t first = parse_count(range.substr(0, dash), 0, highest_cpu);
      const std::uint64_t last = dash == range.npos ? first : parse_count(range.substr(dash + 1), first, highest_cpu);
      for (auto cpu = static_cast<int>(first); cpu <= static_cast<int>(last); ++cpu) {
        if (std::ranges::find(cpus, cpu) == cpus.end()) cpus.push_back(cpu);
      }
      begin += range.size() + 1;
    }
  } catch (const UsageError&) {
    fail(ErrorCode::invalid_argument, "--cpus '{}' is not a list of CPUs such as 0-5 or 0-2,6-8", list);
  }
  return cpus;
}

std::optional<std::size_t> parse_draft(std::string_view text) try {
  if (text == "auto") return std::nullopt;
  return text == "off" ? 0 : parse_count(text, 0, max_draft);
} catch (const UsageError&) {
  throw UsageError(fmt::format("expected auto, off, or a number of tokens up to {}", max_draft));
}

/// Input up to this size fits in what the plan allows for the program itself.
constexpr std::uint64_t uncounted_input_bytes = 4 * mib;

}  // namespace

void EngineFlags::declare_memory(Flags& flags) {
  flags.group("Memory");
  flags.add_size("--budget", "Ceiling on resident memory (default: from the memory available)", options.budget_bytes);
  flags.add("--cache", "SIZE", "Cap on the expert cache inside the budget; min is the smallest that works",
            [this](const std::string& text) { options.pipeline.cache_bytes = text == "min" ? 0 : parse_bytes(text); });
  options.context = 0;
  flags.add_count("--ctx", "Context positions (default: as many as the model and the budget allow)", options.context,
                  1);
  flags.add_count("--batch", "Most prompt positions per step (default: as the budget allows)", options.batch, 1);
  flags.add_choice("--kv", "Precision of the attention cache; f16 halves it and is lossy", options.kv_f16,
                   {{"f32", false}, {"f16", true}});
  flags.add_count("--image-patches", "Most patches per image; four make a position", options.image_patches, 4);
  flags.add_choice("--snapshots", "Reuse the beginnings of earlier prompts (default: on in chat and serve)",
                   options.snapshots, {{"on", true}, {"off", false}});
  flags.add("--state-dir", "DIR", "Keep snapshots here, across restarts", [this](const std::string& text) {
    options.state_dir = text;
    if (!flags_->given("--snapshots")) options.snapshots = true;
  });
  flags.add_size("--state-dir-size", "Cap on --state-dir", options.state_dir_bytes);
}

void EngineFlags::declare_compute(Flags& flags) {
  PipelineOptions& pipeline = options.pipeline;
  flags.group("Compute");
  flags.add_count("--threads", "Compute threads (default: the physical cores allowed)", pipeline.threads, 0,
                  most_threads);
  flags.add("--cpus", "LIST", "Pin the compute threads, as 0-5 or 0-2,6-8",
            [&pipeline](const std::string& text) { pipeline.cpus = parse_cpus(text); });
  flags.add_choice("--isa", "Kernels", pipeline.isa,
                   {{"auto", Isa::automatic},
                    {"portable", Isa::portable},
                    {"avx2", Isa::avx2},
                    {"avx512", Isa::avx512},
                    {"neon", Isa::neon}});
  flags.add("--draft", "auto|off|N",
            fmt::format("Guess up to N tokens ahead (at most {}) from repeats in the context; the output is the same "
                        "(default auto: as many as pay)",
                        max_draft),
            [this](const std::string& text) { options.draft = parse_draft(text); });
}

void EngineFlags::declare_pipeline(Flags& flags) {
  PipelineOptions& pipeline = options.pipeline;
  flags.group("Pipeline");
  flags.add_choice("--io", "Back end for reads", pipeline.io,
                   {{"auto", IoBackend::automatic}, {"uring", IoBackend::uring}, {"threads", IoBackend::threads}});
  flags.add_count("--io-depth", "Reads in flight", pipeline.io_depth, 1, most_threads);
  flags.add_count("--io-threads", "Readers of the threads back end", pipeline.io_threads, 1, most_threads);
  flags.add_size("--io-limit", "Most bytes read per second", pipeline.io_limit_bytes_per_s);
  flags.add("--no-direct-io", "", "Read through the page cache",
            [&pipeline](const std::string&) { pipeline.direct_io = false; });
  flags.add_count("--fetch-queue", "Demands and hints waiting to be read", pipeline.fetch_queue, 1, deepest_queue);
  flags.add_count("--ready-queue", "Experts waiting for a worker", pipeline.ready_queue, 1, deepest_queue);
  flags.add_count("--merge-queue", "Experts waiting to be summed", pipeline.merge_queue, 1, deepest_queue);
  flags.add_count("--prefetch-distance", "Layers to read ahead; 0 is off", pipeline.prefetch_distance, 0, 64);
  flags.add_count("--prefetch-width", "Experts per predicted layer (default: adaptive)", pipeline.prefetch_width, 0,
                  deepest_queue);
  flags.add_switch("--serial", "No overlap: read a layer's experts, then compute", pipeline.serial);
  flags.add(no_tuning_flag, "", "Ignore the settings that tune saved", [](const std::string&) {});
}

void EngineFlags::declare_for_planning(Flags& flags, const char* model_help) {
  flags_ = &flags;
  flags.add_operand("MODEL", model_help, model);
  declare_memory(flags);
  declare_compute(flags);
  declare_pipeline(flags);
  flags.group("Options");
}

void EngineFlags::declare_mirror(Flags& flags) {
  flags.add("--mirror", "DIR", "A full or partial copy of the container on another drive; repeatable",
            [this](const std::string& text) { options.mirrors.emplace_back(text); });
}

void EngineFlags::declare(Flags& flags) {
  declare_for_planning(flags);
  flags.group("Files");
  flags.add_switch("--verify",
                   "Also check a record each time it is read again, and the trunk left on disk at the start",
                   options.verify);
  flags.add_switch("--mlock", "Pin the trunk in RAM where allowed", options.lock_trunk);
  declare_mirror(flags);
  flags.add_text("--usage", "FILE", "The experts to preload (default: MODEL/usage.waste)", options.usage_file);
  options.warm_start = options.snapshots;  // both are for the commands that stay open
  flags.add_choice("--warm-start", "Preload the experts that earlier runs used (default: on in chat and serve)",
                   options.warm_start, {{"on", true}, {"off", false}});
  flags.add_output("--stats-json", "Write the run's statistics at exit", stats_file);
  flags.add_output("--trace", "Write a timeline in Chrome trace format", options.pipeline.trace_file);
  flags.group("Options");
}

EngineOptions EngineFlags::planned() const {
  EngineOptions planned = options;
  planned.exact_context = flags_->given("--ctx") && options.context > 0;
  return planned;
}

EngineOptions EngineFlags::resolve(Console& console) const {
  if (!options.snapshots && !options.state_dir.empty())
    throw UsageError("--state-dir keeps snapshots, so it cannot go with --snapshots off");
  EngineOptions resolved = planned();
  apply_saved_tuning(model, *flags_, resolved.pipeline, console);
  resolved.on_note = [&console](std::string_view line) { console.note(line); };
  resolved.on_load = console.progress("loading", Console::Unit::bytes);
  return resolved;
}

std::uint64_t EngineFlags::spare_bytes() const {
  if (options.budget_bytes == 0) return std::numeric_limits<std::uint64_t>::max();
  const MemoryPlan memory = plan(model, planned());
  check_budget(memory);
  return memory.budget_bytes - memory.floor_bytes + uncounted_input_bytes;
}

void EngineFlags::set_aside(std::uint64_t bytes) {
  options.host_bytes += bytes - std::min(bytes, uncounted_input_bytes);
}

}  // namespace waste::cli
