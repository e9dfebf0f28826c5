#include "pipeline/pipeline.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "pipeline/cache/preload.hpp"
#include "pipeline/compute/compute_stage.hpp"
#include "pipeline/validation.hpp"

namespace waste::pipeline {
namespace {

std::size_t most_tokens(Capacity capacity) { return std::max(capacity.matmul_tokens, capacity.matvec_tokens); }

// One slot would do. One token's worth lets a layer's reads overlap.
std::size_t fewest_slots(const Shape& shape) { return std::min(shape.top_k, shape.total_experts()); }

bool reads_directly(const Bank& bank) {
  return std::ranges::all_of(bank.copies, [](const auto& copy) { return !copy || copy->direct(); });
}

}  // namespace

struct Pipeline::Stages {
  Stages(Experts described, PipelineOptions chosen, Capacity most, std::size_t slots, const Context& context)
      : experts(std::move(described)),
        options(std::move(chosen)),
        capacity(most),
        executor(context.executor),
        monitor(context.tracer),
        dispatcher(monitor, context.reader, options),
        cache(experts.shape, std::clamp(slots, fewest_slots(experts.shape), experts.shape.total_experts())),
        routing(experts.shape, most_tokens(capacity)),
        progress(experts.shape),
        math(experts, capacity, context.isa, executor.workers()),
        predict(experts.shape, most_tokens(capacity), cache, dispatcher),
        fetch(experts, cache, routing, progress, predict, dispatcher),
        compute(experts, cache, progress, fetch, math, dispatcher, executor) {}

  /// Leaves no hint queued or held, and no expert being read.
  void quiesce(Monitor::Lock& lock) {
    fetch.abandon();
    while (dispatcher.in_flight(fetch) > 0) monitor.wait(lock);
  }

  void issue_reads(const Layer& layer) {
    Monitor::Lock lock(monitor);
    fetch.begin_layer(layer);
    fetch.advance();
    predict.predict(layer, fetch.hint_room(), lock);
    fetch.advance();
  }

  Experts experts;
  PipelineOptions options;
  Capacity capacity;
  Executor& executor;
  Monitor monitor;
  Dispatcher dispatcher;
  ExpertCache cache;
  Routing routing;
  LayerProgress progress;
  ExpertMath math;
  PredictStage predict;
  FetchStage fetch;
  ComputeStage compute;
};

Footprint Pipeline::footprint(const Shape& shape, const PipelineOptions& options, Capacity capacity, kernels::Isa isa,
                              std::size_t workers) {
  validate(shape);
  validate(options);
  const std::size_t tokens = most_tokens(capacity);
  return {sizeof(Stages) + Dispatcher::bytes(options) + ExpertCache::bookkeeping_bytes(shape) +
              Routing::bytes(shape, tokens) + ExpertMath::bytes(shape, capacity, isa, workers) +
              PredictStage::bytes(shape, options, tokens),
          ExpertCache::slot_bytes(shape), fewest_slots(shape)};
}

Pipeline::Pipeline(Experts experts, const PipelineOptions& options, Capacity capacity, std::size_t slots,
                   const Context& context) {
  validate(experts);
  validate(options);
  stages_ = std::make_unique<Stages>(std::move(experts), options, capacity, slots, context);
  PipelineStats& stats = stages_->monitor.stats;
  stats.direct_io = !stages_->experts.banks.empty() && std::ranges::all_of(stages_->experts.banks, reads_directly);
  stats.io_backend = context.reader.name();
  stats.isa = kernels::isa_name(context.isa);
  stats.threads = context.executor.workers();
  const std::array limits{options.fetch_queue, options.fetch_queue, options.ready_queue, options.merge_queue,
                          options.merge_queue};
  for (std::size_t stage = 0; stage < limits.size(); ++stage) stats.stages[stage].queue_limit = limits[stage];
  stages_->dispatcher.attach(stages_->fetch);
}

Pipeline::~Pipeline() {
  Monitor::Lock lock(stages_->monitor);
  stages_->dispatcher.detach(stages_->fetch, lock);
}

void Pipeline::begin_step(std::size_t tokens, kernels::Arithmetic arithmetic, std::size_t first_bank) {
  const Monitor::Lock lock(stages_->monitor);
  stages_->fetch.begin_step(tokens, arithmetic, first_bank);
  stages_->fetch.advance();
}

void Pipeline::anticipate(std::size_t bank, std::size_t tokens, Predictor predictor) {
  Stages& stages = *stages_;
  Monitor::Lock lock(stages.monitor);
  if (!stages.predict.guess_again(bank, tokens, predictor, stages.fetch.hint_room(), lock)) return;
  stages.fetch.drop_doubted_hints(bank);
  stages.fetch.advance();
}

void Pipeline::forward(const Layer& layer) {
  Stages& stages = *stages_;
  validate(layer, stages.experts.shape, stages.capacity);
  stages.routing.plan(layer, stages.options.merge_queue, stages.math.ring_rows(layer));
  try {
    stages.executor.run([&] {
      if (!stages.options.serial) stages.issue_reads(layer);
      if (layer.meanwhile) layer.meanwhile();
      if (stages.options.serial) stages.issue_reads(layer);
      stages.compute.run(layer);
    });
  } catch (...) {
    const Monitor::Lock lock(stages.monitor);
    stages.fetch.abandon();
    throw;
  }
  const Monitor::Lock lock(stages.monitor);
  stages.predict.end_layer();
  stages.fetch.end_layer();
}

void Pipeline::preload(std::span<const ExpertId> experts, FunctionRef<void(std::uint64_t, std::uint64_t)> progress) {
  {
    Monitor::Lock lock(stages_->monitor);
    stages_->quiesce(lock);
  }
  preload_experts(stages_->experts, experts, stages_->cache, stages_->dispatcher, stages_->executor, progress);
}

std::vector<CachedExpert> Pipeline::cached_experts() const {
  const Monitor::Lock lock(stages_->monitor);
  return stages_->cache.contents();
}

std::vector<CachedExpert> Pipeline::experts_worth_caching() const {
  const Monitor::Lock lock(stages_->monitor);
  return stages_->cache.worth_caching();
}

void Pipeline::set_slot_limit(std::size_t slots) {
  Monitor::Lock lock(stages_->monitor);
  ExpertCache& cache = stages_->cache;
  slots = std::clamp(slots, fewest_slots(stages_->experts.shape), cache.capacity());
  if (slots < cache.limit()) stages_->quiesce(lock);
  if (slots != cache.limit()) cache.set_limit(slots);
}

std::size_t Pipeline::slot_limit() const { return stages_->cache.limit(); }

std::size_t Pipeline::resident_slots() const {
  const Monitor::Lock lock(stages_->monitor);
  return stages_->cache.resident().size();
}

void Pipeline::release_scratch() { stages_->math.release_scratch(); }

PipelineStats Pipeline::stats() const {
  const Monitor::Lock lock(stages_->monitor);
  PipelineStats stats = stages_->monitor.current_stats();
  // Each count is read before any that is no less.
  const LayerProgress& progress = stages_->progress;
  const std::size_t merged = progress.merged;
  const std::size_t computed = progress.computed;
  const std::size_t started = progress.started;
  const std::array lengths{stages_->predict.queued(), stages_->fetch.queued(), progress.admitted - started,
                           started - computed, started - merged};
  for (std::size_t stage = 0; stage < lengths.size(); ++stage) stats.stages[stage].queue = lengths[stage];
  stats.prediction_precision = stages_->predict.precision();
  stats.cache_bytes = stages_->cache.limit() * ExpertCache::slot_bytes(stages_->experts.shape);
  return stats;
}

Dispatcher& Pipeline::dispatcher() { return stages_->dispatcher; }

}  // namespace waste::pipeline
