#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "engine/counters.hpp"
#include "engine/load/trunk_on_disk.hpp"
#include "engine/memory/allocation.hpp"
#include "engine/memory/cache_governor.hpp"
#include "engine/schedule/step_queue.hpp"
#include "model/forward_pass.hpp"

namespace waste::engine {

/// Consecutive positions of one prompt, on their way through the layers. Once paused, it is changed only in a turn.
struct PromptStep {
  std::vector<model::Position> positions;
  std::size_t next_sublayer = 0;
  bool lost = false;  ///< it was paused, another step ran, and there was no room for its residual
  CacheGovernor::Loan loan;
  io::Memory residual;  ///< empty while that is still in the forward pass

  std::size_t first() const { return positions.front().index; }
  std::size_t end() const { return positions.back().index + 1; }
};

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
  /// Starts `step` or goes on with it, by the callbacks of `request`. False if it paused. Otherwise the logits of its
  /// rows from `first_logits_row` on have each been passed to `on_logits`, with the row.
  bool run_prompt_step(const std::shared_ptr<PromptStep>& step, model::ForwardPass::Request request,
                       std::size_t first_logits_row,
                       pipeline::FunctionRef<void(std::size_t, std::span<const float>)> on_logits);
  void run_generation_step(std::span<NextToken* const> sequences);

 private:
  kernels::Rows logits(std::size_t rows) const;
  /// Moves a paused step's residual out of the forward pass, unless it is `next`'s.
  void vacate_for(const PromptStep* next);

  Dependencies uses_;
  model::ForwardPass forward_;
  std::weak_ptr<PromptStep> paused_in_place_;
  io::Memory logits_;
  std::vector<model::Position> generation_positions_;
};

}  // namespace waste::engine
