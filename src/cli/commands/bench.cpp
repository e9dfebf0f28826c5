#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands/bench_kernels.hpp"
#include "cli/commands/bench_sweep.hpp"
#include "cli/commands/command.hpp"
#include "cli/commands/speed_estimate.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/inference/engine_run.hpp"
#include "cli/inference/statistics.hpp"
#include "cli/measure/limits.hpp"
#include "cli/measure/workload.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

double memory_seconds(const measure::Limits& limits, const MemoryPlan& memory) {
  return static_cast<double>(measure::token_bytes(memory)) / limits.ram_bytes_per_s;
}

Json limits_json(const measure::Limits& limits, const MemoryPlan& memory) {
  return {{"ram_bytes_per_s", limits.ram_bytes_per_s},
          {"memory_s_per_token", memory_seconds(limits, memory)},
          {"disk_bytes_per_s", limits.disk.bytes_per_s},
          {"disk_depth", limits.disk.depth},
          {"disk_direct", limits.disk.direct}};
}

void print_limits(const measure::Limits& limits, const MemoryPlan& memory, Console& console) {
  console.print(fmt::format("RAM limit   {}, or {:.1f} tok/s for this model\n", format_rate(limits.ram_bytes_per_s),
                            1 / memory_seconds(limits, memory)));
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
    sweep_.declare(flags);
    flags.add_switch("--limits", "Measure only the limits of RAM and of the model's disk", limits_only_);
    flags.add_switch("--kernels", "Time each kernel by itself; takes no MODEL", kernels_only_);
    flags.add_switch("--json", "Print one JSON object", json_);
  }

  void run(Console& console) override {
    if (kernels_only_ && (limits_only_ || !engine_.model.empty()))
      throw UsageError("--kernels takes neither a MODEL nor --limits");
    if (!kernels_only_ && engine_.model.empty()) throw UsageError("bench needs a MODEL, or --kernels");
    if ((kernels_only_ || limits_only_) && sweep_.is_asked_for())
      throw UsageError("--kernels and --limits take neither lists nor --repeats");
    const Interrupt interrupt;
    if (kernels_only_) return bench_kernels(engine_.options, json_, interrupt, console);

    const engine::Description description(engine_.model);
    if (description.container() == nullptr) {
      fail(ErrorCode::invalid_argument,
           "{} is not a container; plan estimates from a config, and synth makes a container of one",
           engine_.model.string());
    }
    if (sweep_.is_asked_for()) return sweep_.run(engine_, description, workload_, json_, interrupt, console);
    if (!limits_only_) return report(description, run_model(console, interrupt.token()), console, interrupt.token());
    const EngineOptions options = engine_.resolve(console);
    const MemoryPlan memory = plan(engine_.model, options);
    const measure::Limits limits = measure::measure_limits(description, memory, options.pipeline, interrupt.token());
    json_ ? console.print_json({{"limits", limits_json(limits, memory)}}) : print_limits(limits, memory, console);
  }

  Evidence run_model(Console& console, const std::stop_token& stop) const {
    Console unheard;  // Opening the engine gives the notes.
    unheard.silence();
    const PipelineOptions options = engine_.resolve(unheard).pipeline;
    Evidence run;
    with_engine(engine_, console, stop, [&](const Engine& engine) {
      run =
          measure::run_workload(engine, options, workload_, stop, console.progress("generating", Console::Unit::items));
    });
    return run;
  }

  /// Measures the limits after the engine has closed, so that they too are inside the budget.
  void report(const engine::Description& description, Evidence run, Console& console,
              const std::stop_token& stop) const {
    const Stats& stats = run.after;
    measure::Limits limits = measure::measure_limits(description, run.memory, run.options, stop);
    limits.raise_to(run);
    run.machine = measure::machine_facts(limits, description, stats.pipeline);
    Bottleneck bottleneck = find_bottleneck(run);
    if (bottleneck.cause.empty())
      bottleneck.sentence = "Too few tokens were generated to find the bottleneck; raise -n.";

    if (json_) {
      Json json = stats_json(stats);
      json["tok_per_s"] = static_cast<double>(stats.tokens) / (stats.prefill_s + stats.decode_s);
      json["limits"] = limits_json(limits, run.memory);
      json["limited_by"] = bottleneck.cause;
      json["bottleneck"] = bottleneck.sentence;
      return console.print_json(json);
    }
    print_run(stats, console);
    print_limits(limits, run.memory, console);
    console.print('\n' + bottleneck.sentence + '\n');
  }

  EngineFlags engine_;
  BenchSweep sweep_;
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
