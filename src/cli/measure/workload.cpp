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

Decoding run_workload(const Engine& engine, Workload workload, const std::stop_token& stop, const Progress& on_token) {
  Session session(engine);
  session.prefill(fixed_prompt(engine, workload.prompt_tokens), {}, stop);
  const Stats before = engine.stats();

  std::uint64_t made = 0;
  const auto count = [&](const Piece&) {
    if (on_token) on_token(++made, workload.tokens);
  };
  // Greedy text falls into loops, which would flatter the cache.
  session.generate({.max_tokens = workload.tokens, .temperature = 1, .seed = 1, .ignore_end_token = true}, count, stop);
  if (stop.stop_requested()) fail(ErrorCode::cancelled, "interrupted");

  const Stats after = engine.stats();
  return {after.decode_tokens - before.decode_tokens, after.decode_s - before.decode_s,
          after.pipeline.io_wait_s - before.pipeline.io_wait_s, after.pipeline.bytes_read - before.pipeline.bytes_read};
}

}  // namespace waste::measure
