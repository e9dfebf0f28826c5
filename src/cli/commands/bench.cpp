#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands/bench_kernels.hpp"
#include "cli/commands/command.hpp"
#include "cli/commands/speed_estimate.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/inference/engine_run.hpp"
#include "cli/inference/statistics.hpp"
#include "cli/measure/bottleneck.hpp"
#include "io/system.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

struct MachineLimits {
  double ram_bytes_per_s = 0;
  double memory_s = 0;  ///< for a token's weights to come from RAM
  measure::DiskRate disk;
};

struct BenchRun {
  Stats stats;
  measure::Evidence evidence;
};

MachineLimits measure_limits(const engine::Description& description, const MemoryPlan& memory, PipelineOptions options,
                             const std::stop_token& stop) {
  constexpr double disk_s = 2;
  constexpr std::size_t passes = 9;
  options.trace_file.clear();
  MachineLimits limits;
  if (!description.manifest().banks.empty())
    limits.disk = measure::measure_disk(*description.container(), options, disk_s, stop);
  measure::Workbench workbench(options,
                               measure::uncached_bytes(engine::choose_threads(options), memory.budget_bytes / 2));
  limits.ram_bytes_per_s = measure::median_of(passes, [&] { return workbench.read_bytes_per_s(); });
  limits.memory_s = static_cast<double>(measure::token_bytes(memory)) / limits.ram_bytes_per_s;
  return limits;
}

Json limits_json(const MachineLimits& limits) {
  return {{"ram_bytes_per_s", limits.ram_bytes_per_s},
          {"memory_s_per_token", limits.memory_s},
          {"disk_bytes_per_s", limits.disk.bytes_per_s},
          {"disk_depth", limits.disk.depth},
          {"disk_direct", limits.disk.direct}};
}

void print_limits(const MachineLimits& limits, Console& console) {
  console.print(fmt::format("RAM limit   {}, or {:.1f} tok/s for this model\n", format_rate(limits.ram_bytes_per_s),
                            1 / limits.memory_s));
  if (limits.disk.depth == 0) return;
  console.print(
      fmt::format("disk limit  {} at depth {}{}\n", format_rate(limits.disk.bytes_per_s), limits.disk.depth,
                  limits.disk.direct ? "" : "; the page cache was not bypassed, so this may not be the disk's"));
}

void print_run(const Stats& stats, Console& console) {
  const PipelineStats& pipeline = stats.pipeline;
  console.print(fmt::format("prefill     {:.2f} tok/s over {} tokens\n", prefill_rate(stats), stats.prefill_tokens));
  console.print(fmt::format("decode      {:.2f} tok/s over {} tokens\n", decode_rate(stats), stats.tokens));
  console.print(fmt::format("experts     {} hit, {} prefetched, {} missed, {} prefetched in vain\n",
                            pipeline.experts_hit, pipeline.experts_prefetched, pipeline.experts_missed,
                            pipeline.prefetch_wasted));
  console.print(fmt::format("read        {}; the cores waited {:.2f} s of {:.2f} s\n", format_size(pipeline.bytes_read),
                            pipeline.io_wait_s, stats.prefill_s + stats.decode_s));
  for (std::size_t i = 0; i < pipeline.prediction_precision.size(); ++i) {
    console.print(
        fmt::format("prediction  {:.0f}% right at distance {}\n", 100 * pipeline.prediction_precision[i], i + 1));
  }
  console.print(fmt::format("running on  {}, {} threads, {}\n", pipeline.isa, pipeline.threads, pipeline.io_backend));
  console.print("\nstage       busy s  blocked s  peak queue\n");
  for (const StageStats& stage : pipeline.stages) {
    console.print(
        fmt::format("{:<10}{:>8.2f}{:>11.2f}{:>12}\n", stage.name, stage.busy_s, stage.blocked_s, stage.peak_queue));
  }
  console.print("\n");
}

class BenchCommand final : public Command {
  void declare(Flags& flags) override {
    engine_.declare(flags);
    flags.make_operands_optional();
    flags.add_count("--max-tokens", "Tokens to generate", workload_.tokens, 1).short_name = "-n";
    flags.add_count("--prompt-tokens", "Length of the prompt", workload_.prompt_tokens, 1);
    flags.add_switch("--limits", "Measure only the limits of RAM and of the model's disk", limits_only_);
    flags.add_switch("--kernels", "Time each kernel by itself; takes no MODEL", kernels_only_);
    flags.add_switch("--json", "Print one JSON object", json_);
  }

  void run(Console& console) override {
    if (kernels_only_ && (limits_only_ || !engine_.model.empty()))
      throw UsageError("--kernels takes neither a MODEL nor --limits");
    if (!kernels_only_ && engine_.model.empty()) throw UsageError("bench needs a MODEL, or --kernels");
    const Interrupt interrupt;
    if (kernels_only_) return bench_kernels(engine_.options, json_, interrupt, console);

    const engine::Description description(engine_.model);
    if (description.container() == nullptr) {
      fail(ErrorCode::invalid_argument,
           "{} is not a container; plan estimates from a config, and synth makes a container of one",
           engine_.model.string());
    }
    if (!limits_only_) return report(description, run_model(console, interrupt.token()), console, interrupt.token());
    const EngineOptions options = engine_.resolve(console);
    const MachineLimits limits =
        measure_limits(description, plan(engine_.model, options), options.pipeline, interrupt.token());
    json_ ? console.print_json({{"limits", limits_json(limits)}}) : print_limits(limits, console);
  }

  BenchRun run_model(Console& console, const std::stop_token& stop) const {
    BenchRun run;
    with_engine(engine_, console, stop, [&](const Engine& engine) {
      run.evidence.decoding =
          measure::run_workload(engine, workload_, stop, console.progress("generating", Console::Unit::items));
      run.evidence.memory = engine.plan();
      run.stats = engine.stats();
    });
    Console unheard;  // The notes have been given once.
    unheard.silence();
    run.evidence.options = engine_.resolve(unheard).pipeline;
    return run;
  }

  /// Measures the limits after the engine has closed, so that they too are inside the budget.
  void report(const engine::Description& description, BenchRun run, Console& console,
              const std::stop_token& stop) const {
    const Stats& stats = run.stats;
    measure::Evidence& evidence = run.evidence;
    const MachineLimits limits = measure_limits(description, evidence.memory, evidence.options, stop);
    evidence.disk = limits.disk;
    evidence.memory_s = limits.memory_s;
    evidence.idle_cores = io::usable_cores() - std::min(io::usable_cores(), stats.pipeline.threads);
    evidence.has_faster_isa = stats.pipeline.isa != kernels::isa_name(kernels::supported_isas().back());
    evidence.has_vq_experts = description.manifest().record.format.encoding == kernels::ExpertEncoding::vq;
    evidence.cache_holds_model = evidence.memory.expert_cache_bytes >= description.info().expert_bytes;

    if (json_) {
      Json json = stats_json(stats);
      json["tok_per_s"] = static_cast<double>(stats.tokens) / (stats.prefill_s + stats.decode_s);
      json["limits"] = limits_json(limits);
      json["bottleneck"] = measure::name_bottleneck(evidence);
      return console.print_json(json);
    }
    print_run(stats, console);
    print_limits(limits, console);
    console.print('\n' + measure::name_bottleneck(evidence) + '\n');
  }

  EngineFlags engine_;
  measure::Workload workload_;
  bool limits_only_ = false;
  bool kernels_only_ = false;
  bool json_ = false;
};

}  // namespace

CommandEntry bench_command() {
  return command_entry<BenchCommand>("bench", "Measure speed against this machine's limits, and name the bottleneck");
}

}  // namespace waste::cli
