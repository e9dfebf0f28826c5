#include <chrono>
#include <memory>
#include <mutex>

#include "io/system.hpp"
#include "server/page/page.hpp"
#include "support/bottleneck.hpp"

namespace waste::server {
namespace {

/// Names what bounded the latest generation. Thread-safe.
class BottleneckWatch {
 public:
  std::string sentence(const ServedModel& model, const Stats& now) {
    const std::lock_guard lock(mutex_);
    if (model.opened() != opened_) {
      opened_ = model.opened();
      before_ = {};
      sentence_.clear();
    }
    // A prompt is bound by other things than a reply, so a span that has one is judged only for want of a better.
    constexpr double shortest_span_s = 2;
    const bool has_prompt = now.prefill_s > before_.prefill_s;
    const bool is_long = now.decode_s - before_.decode_s >= shortest_span_s;
    if (now.decode_tokens > before_.decode_tokens && (sentence_.empty() || (is_long && !has_prompt))) {
      const Engine& engine = model.engine();
      sentence_ =
          name_bottleneck({before_, now, engine.plan(), model.settings().pipeline, engine.info().expert_bytes, {}});
    }
    if (has_prompt || is_long) before_ = now;
    return sentence_;
  }

 private:
  std::mutex mutex_;
  std::chrono::steady_clock::time_point opened_;
  Stats before_;
  std::string sentence_;
};

OrderedJson loaded_json(ServedModel& model, BottleneckWatch& watch) {
  const Stats stats = model.engine().stats();
  const PipelineStats& pipeline = stats.pipeline;
  OrderedJson stages = OrderedJson::array();
  for (const StageStats& stage : pipeline.stages) {
    stages.push_back({{"name", stage.name},
                      {"busy_s", stage.busy_s},
                      {"queue", stage.queue},
                      {"queue_limit", stage.queue_limit},
                      {"peak_queue", stage.peak_queue}});
  }
  return {{"model", model.id()},
          {"bottleneck", watch.sentence(model, stats)},
          {"running", model.sessions().running()},
          {"threads", pipeline.threads},
          {"stages", stages},
          {"tokens", stats.tokens},
          {"decode_s", stats.decode_s},
          {"bytes_read", pipeline.bytes_read},
          {"experts_hit", pipeline.experts_hit},
          {"experts_prefetched", pipeline.experts_prefetched},
          {"experts_missed", pipeline.experts_missed},
          {"rss_bytes", io::current_rss_bytes()},
          {"budget_bytes", stats.budget_bytes}};
}

}  // namespace

void add_status_route(Service& service) {
  const auto answer = [&service, watch = std::make_shared<BottleneckWatch>(),
                       started = std::chrono::steady_clock::now()](Call& call) {
    OrderedJson status{
        {"models", OrderedJson::array()}, {"max_body_bytes", service.options().max_body_bytes}, {"loaded", nullptr}};
    for (const ModelEntry& model : service.models().list()) {
      status["models"].push_back({{"id", model.id}, {"images", model.info.has_vision}});
    }
    if (const auto model = service.models().loaded()) status["loaded"] = loaded_json(*model, *watch);
    status["uptime_s"] = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
    call.reply_json(status);
  };
  service.add_route({.method = "GET", .path = "/status", .answer = answer, .is_logged = false});
}

}  // namespace waste::server
