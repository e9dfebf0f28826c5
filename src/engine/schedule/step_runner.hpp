#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/counters.hpp"
#include "engine/load/trunk_on_disk.hpp"
#include "engine/memory/allocation.hpp"
#include "engine/memory/cache_governor.hpp"
#include "engine/schedule/step_queue.hpp"
#include "model/forward_pass.hpp"

namespace waste::engine {

/// Runs prompt and generation steps on the workers. Its caller must have the turn; see StepQueue.
class StepRunner {
 public:
  /// All of which must outlive it.
  struct Dependencies {
    const model::Network& network;
    const Allocation& allocation;
    pipeline::Context context;
    pipeline::Pipeline& pipeline;
    pipeline::TrunkStream* stream;
    TrunkOnDisk& trunk;
    CacheGovernor& governor;
    Counters& counters;
  };

  StepRunner(const Dependencies& uses, std::size_t sessions);

  /// Chosen by the plan and not by a step's size, so that how a prompt is divided changes no result.
  kernels::Arithmetic prompt_arithmetic() const;

  void embed(Token token, std::span<float> row);
  /// One step over prompt positions, then the logits of its rows from `first_logits_row` on, each passed to
  /// `on_logits` with its row.
  void run_prompt_step(model::ForwardPass::Request request, std::size_t first_logits_row,
                       pipeline::FunctionRef<void(std::size_t, std::span<const float>)> on_logits);
  void run_generation_step(std::span<NextToken* const> sequences);

 private:
  kernels::Rows logits(std::size_t rows) const;

  Dependencies uses_;
  model::ForwardPass forward_;
  io::Memory logits_;
  std::vector<model::Position> generation_positions_;
};

}  // namespace waste::engine
