#include "cli/measure/workload.hpp"

#include <numeric>
#include <vector>

#include "support/fail.hpp"

namespace waste::measure {
namespace {

constexpr std::string_view workload_prose =
    "The harbour town kept two clocks, one for the tides and one for the trains, and they had not agreed since the "
    "winter that the old signalman retired. Visitors found this charming until they missed the last ferry. The council "
    "asked an engineer to explain, in plain words and with a worked example, why the two drifted apart, and she began "
    "her report with the pendulum. ";

Prompt fixed_prompt(const Engine& engine, std::size_t length) {
  std::vector<Token> source(engine.info().vocab);
  std::iota(source.begin(), source.end(), 0);
  if (engine.has_tokenizer()) source = engine.tokenizer().encode(workload_prose);
  Prompt prompt;
  for (std::size_t i = 0; i < length; ++i) prompt.tokens.push_back(source[i % source.size()]);
  return prompt;
}

}  // namespace

Evidence run_workload(const Engine& engine, const PipelineOptions& options, Workload workload,
                      const std::stop_token& stop, const Progress& on_token) {
  Session session(engine);
  session.prefill(fixed_prompt(engine, workload.prompt_tokens), {}, stop);
  Evidence run;
  run.memory = engine.plan();
  run.options = options;
  run.expert_bytes = engine.info().expert_bytes;
  run.before = engine.stats();

  std::uint64_t made = 0;
  const auto count = [&](const Piece&) {
    if (on_token) on_token(++made, workload.tokens);
  };
  // Greedy text falls into loops, which would flatter the cache.
  session.generate({.max_tokens = workload.tokens, .temperature = 1, .seed = 1, .ignore_end_token = true}, count, stop);
  if (stop.stop_requested()) fail(ErrorCode::cancelled, "interrupted");

  run.after = engine.stats();
  return run;
}

Evidence run_trial(const std::filesystem::path& model, const EngineOptions& options, Workload workload,
                   const std::stop_token& stop) {
  Evidence run = run_workload(Engine(model, options, stop), options.pipeline, workload, stop);
  if (generation_rate(run) == 0) fail(ErrorCode::context_full, "the context leaves no room to generate; raise --ctx");
  return run;
}

double generation_rate(const Evidence& run) {
  return run.seconds() > 0 ? static_cast<double>(run.after.decode_tokens - run.before.decode_tokens) / run.seconds()
                           : 0;
}

}  // namespace waste::measure
