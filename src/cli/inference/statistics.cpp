#include "cli/inference/statistics.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/sizes.hpp"

namespace waste::cli {
namespace {

double ratio_or_zero(std::uint64_t count, double whole) { return whole > 0 ? static_cast<double>(count) / whole : 0; }

}  // namespace

double prefill_rate(const Stats& stats) { return ratio_or_zero(stats.prefill_tokens, stats.prefill_s); }
double decode_rate(const Stats& stats) { return ratio_or_zero(stats.decode_tokens, stats.decode_s); }

std::string stats_line(const Stats& stats) {
  const PipelineStats& pipeline = stats.pipeline;
  const std::uint64_t ready = pipeline.experts_hit + pipeline.experts_prefetched;
  const double ready_share = ratio_or_zero(ready, static_cast<double>(ready + pipeline.experts_missed));
  return fmt::format(
      "[{} tokens, {:.2f} s, {:.2f} tok/s | prompt {} tokens, {:.1f} tok/s | "
      "experts {} hit / {} prefetched / {} miss = {:.0f}% | {} read | {}, {}]",
      stats.tokens, stats.decode_s, decode_rate(stats), stats.prefill_tokens + stats.reused_tokens, prefill_rate(stats),
      pipeline.experts_hit, pipeline.experts_prefetched, pipeline.experts_missed, 100 * ready_share,
      format_size(pipeline.bytes_read), pipeline.isa, pipeline.io_backend);
}

Json stats_json(const Stats& stats) {
  const PipelineStats& pipeline = stats.pipeline;
  Json json;
  json["prompt_tokens"] = stats.prefill_tokens + stats.reused_tokens;
  json["reused_tokens"] = stats.reused_tokens;
  json["tokens"] = stats.tokens;
  json["decode_tokens"] = stats.decode_tokens;
  json["decode_steps"] = stats.decode_steps;
  json["drafted_tokens"] = stats.drafted_tokens;
  json["accepted_tokens"] = stats.accepted_tokens;
  json["prefill_s"] = stats.prefill_s;
  json["decode_s"] = stats.decode_s;
  json["prefill_tok_per_s"] = prefill_rate(stats);
  json["decode_tok_per_s"] = decode_rate(stats);
  json["experts_hit"] = pipeline.experts_hit;
  json["experts_prefetched"] = pipeline.experts_prefetched;
  json["experts_missed"] = pipeline.experts_missed;
  json["prefetch_wasted"] = pipeline.prefetch_wasted;
  json["prediction_precision"] = pipeline.prediction_precision;
  json["bytes_read"] = pipeline.bytes_read;
  json["reads_retried"] = pipeline.reads_retried;
  json["io_wait_s"] = pipeline.io_wait_s;
  json["io_backend"] = pipeline.io_backend;
  json["direct_io"] = pipeline.direct_io;
  json["isa"] = pipeline.isa;
  json["threads"] = pipeline.threads;
  json["cache_bytes"] = pipeline.cache_bytes;
  json["budget_bytes"] = stats.budget_bytes;
  json["peak_rss_bytes"] = stats.peak_rss_bytes;
  json["stages"] = Json::object();
  for (const StageStats& stage : pipeline.stages) {
    json["stages"][stage.name] = {
        {"busy_s", stage.busy_s}, {"blocked_s", stage.blocked_s}, {"peak_queue", stage.peak_queue}};
  }
  return json;
}

FileKind stats_kind() {
  return {"one run's statistics", [](std::string_view start) {
            const Json json = Json::parse(start, nullptr, false);
            return json.contains("prompt_tokens") && json.contains("stages");
          }};
}

}  // namespace waste::cli
