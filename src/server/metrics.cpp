#include "server/metrics.hpp"

#include <fmt/format.h>

#include <string_view>

namespace waste::server {
namespace {

class Exposition {
 public:
  /// Starts a metric, which is a counter if its name says so.
  Exposition& metric(std::string_view name, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP waste_{0} {1}\n# TYPE waste_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }

  void value(double number) { text_ += fmt::format("waste_{} {}\n", name_, number); }

  Exposition& value(std::string_view label, std::string_view word, double number) {
    text_ += fmt::format("waste_{}{{{}=\"{}\"}} {}\n", name_, label, word, number);
    return *this;
  }

  const std::string& text() const { return text_; }

 private:
  std::string_view name_;
  std::string text_;
};

void expose_server(const ServerCounts& server, Exposition& out) {
  out.metric("http_replies_total", "Replies begun, by status.");
  for (const auto& [status, count] : server.replies) out.value("status", std::to_string(status), count);
  out.metric("disconnects_total", "Requests whose client left.").value(server.disconnects);
  out.metric("requests_running", "Requests that hold a session.").value(server.running);
  out.metric("requests_waiting", "Requests waiting for a session.").value(server.waiting);
  out.metric("request_bytes", "Bodies and images of the requests in flight.").value(server.body_bytes);
  out.metric("reply_bytes", "Replies generated and not yet sent.").value(server.reply_bytes);
  out.metric("prompt_progress_tokens", "Positions of the prompts now being computed.")
      .value("state", "done", server.prompt_done)
      .value("state", "left", server.prompt_total - server.prompt_done);
}

void expose_engine(const Stats& engine, Exposition& out) {
  out.metric("prefill_tokens_total", "Prompt positions computed.").value(engine.prefill_tokens);
  out.metric("cached_tokens_total", "Prompt positions reused.").value(engine.reused_tokens);
  out.metric("generated_tokens_total", "Tokens generated.").value(engine.tokens);
  out.metric("decode_steps_total", "Generation steps, each shared by the running requests.").value(engine.decode_steps);
  out.metric("prefill_seconds_total", "Time in prefill.").value(engine.prefill_s);
  out.metric("decode_seconds_total", "Time in generation.").value(engine.decode_s);
  out.metric("budget_bytes", "The memory budget of the process.").value(engine.budget_bytes);
  out.metric("peak_rss_bytes", "Peak resident memory of the process.").value(engine.peak_rss_bytes);
}

void expose_pipeline(const PipelineStats& pipeline, Exposition& out) {
  out.metric("experts_total", "Experts used, by how they came to be in memory.")
      .value("source", "hit", pipeline.experts_hit)
      .value("source", "prefetched", pipeline.experts_prefetched)
      .value("source", "missed", pipeline.experts_missed);
  out.metric("prefetch_wasted_total", "Experts read for a hint and not used.").value(pipeline.prefetch_wasted);
  out.metric("read_bytes_total", "Bytes read from disk.").value(pipeline.bytes_read);
  out.metric("reads_retried_total", "Reads that failed and were tried again.").value(pipeline.reads_retried);
  out.metric("io_wait_seconds_total", "Time with nothing to compute for want of a read.").value(pipeline.io_wait_s);
  out.metric("expert_cache_bytes", "Present capacity of the expert cache.").value(pipeline.cache_bytes);

  out.metric("stage_busy_seconds_total", "Time at work, summed over the threads of the stage.");
  for (const StageStats& stage : pipeline.stages) out.value("stage", stage.name, stage.busy_s);
  out.metric("stage_blocked_seconds_total", "Time starved of input or held back by a full queue.");
  for (const StageStats& stage : pipeline.stages) out.value("stage", stage.name, stage.blocked_s);
  out.metric("stage_peak_queue", "Longest that the queue of the stage has been.");
  for (const StageStats& stage : pipeline.stages) out.value("stage", stage.name, stage.peak_queue);
}

}  // namespace

std::string format_metrics(const ServerCounts& server, const Stats& engine) {
  Exposition out;
  expose_server(server, out);
  expose_engine(engine, out);
  expose_pipeline(engine.pipeline, out);
  return out.text();
}

}  // namespace waste::server
