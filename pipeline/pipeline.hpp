#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "io/reader.hpp"
#include "kernels/isa.hpp"
#include "pipeline/executor/executor.hpp"
#include "pipeline/experts.hpp"
#include "pipeline/layer.hpp"
#include "pipeline/trace/stages.hpp"
#include "pipeline/trace/tracer.hpp"
#include "waste/pipeline_options.hpp"

namespace waste::pipeline {

class Dispatcher;

/// The most tokens in one call, for each arithmetic.
struct Capacity {
  std::size_t matmul_tokens = 1;
  std::size_t matvec_tokens = 1;
};

/// A pipeline with n slots never holds more than working_bytes + n · slot_bytes. Steps within a smaller capacity
/// touch only that capacity's working_bytes.
struct Footprint {
  std::uint64_t working_bytes = 0;
  std::uint64_t slot_bytes = 0;
  std::size_t min_slots = 0;
};

/// What a pipeline runs on. All of it must outlive the pipeline.
struct Context {
  kernels::Isa isa;
  Executor& executor;
  io::Reader& reader;
  Tracer* tracer = nullptr;
};

/// Streams experts through predict, fetch, decode, matvec and merge, over a cache of fixed slots.
/// One caller at a time, except for stats(). Misuse throws std::invalid_argument, a failed read io::Error, a failed
/// check whatever the check threw. After any exception the pipeline is ready for another step.
class Pipeline {
 public:
  static Footprint footprint(const Shape& shape, const PipelineOptions& options, Capacity capacity, kernels::Isa isa,
                             std::size_t workers);

  /// Of `options`, the depths, prefetching and `serial` apply; the rest chose `context`. `slots` is brought between
  /// min_slots and the number of experts.
  Pipeline(Experts experts, const PipelineOptions& options, Capacity capacity, std::size_t slots,
           const Context& context);
  /// Waits for reads in flight.
  ~Pipeline();

  /// Call before a step's first layer of any kind: a large batch starts reading the first bank at once.
  /// A step that other steps have interrupted calls it again, with the bank that it comes to next.
  void begin_step(std::size_t tokens, kernels::Arithmetic arithmetic, std::size_t first_bank = 0);
  /// Optional, while other work runs before the step's next bank: a better guess at that bank than the layers before
  /// could make. The predictor is asked only if it could help.
  void anticipate(std::size_t bank, std::size_t tokens, Predictor predictor);
  /// Banks come in ascending order within a step; any may be left out. Best called inside Executor::run().
  void forward(const Layer& layer);

  /// Reads experts, most wanted first, until the cache is full. Unknown, repeated and unreadable ones are skipped.
  /// `progress` is told the bytes done and their total, and may throw to stop.
  void preload(std::span<const ExpertId> experts, FunctionRef<void(std::uint64_t, std::uint64_t)> progress = {});
  std::vector<CachedExpert> cached_experts() const;
  /// Those, and the most used of the evicted ones that the cache has room for: what to preload next time.
  std::vector<CachedExpert> experts_worth_caching() const;

  /// Shrinks the cache, keeping the best experts and giving memory back at once, or lets it regrow. The limit is
  /// brought between min_slots and the slots at construction. Not from inside forward().
  void set_slot_limit(std::size_t slots);
  std::size_t slot_limit() const;
  /// Slots that have taken memory.
  std::size_t resident_slots() const;
  /// Gives back the working memory that large steps have touched. Not from inside forward().
  void release_scratch();

  /// May be called from any thread.
  PipelineStats stats() const;

 private:
  friend class TrunkStream;
  Dispatcher& dispatcher();

  struct Stages;
  std::unique_ptr<Stages> stages_;
};

}  // namespace waste::pipeline
