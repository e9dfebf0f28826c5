#include "engine/schedule/step_runner.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace waste::engine {

StepRunner::StepRunner(const Dependencies& uses, std::size_t sessions)
    : uses_(uses),
      forward_(uses.network, uses.allocation.step_rows(uses.allocation.plan().batch), uses.context, uses.pipeline,
               uses.stream),
      logits_(std::max(logit_rows, sessions) * uses.network.spec().vocab * sizeof(float)),
      generation_positions_(sessions) {}

kernels::Arithmetic StepRunner::prompt_arithmetic() const {
  return uses_.allocation.plan().batch > 1 ? kernels::Arithmetic::matmul : kernels::Arithmetic::matvec;
}

kernels::Rows StepRunner::logits(std::size_t rows) const {
  const std::size_t vocab = uses_.network.spec().vocab;
  return {logits_.as<float>().data(), rows, vocab, vocab};
}

void StepRunner::embed(Token token, std::span<float> row) {
  uses_.trunk.read_row(uses_.network.embedding(), static_cast<std::size_t>(token), row);
}

void StepRunner::vacate_for(const PromptStep* next) {
  const std::shared_ptr<PromptStep> paused = std::exchange(paused_in_place_, {}).lock();
  if (!paused || paused.get() == next) return;
  paused->lost = true;
  const std::span<const std::byte> residual = forward_.residual(paused->positions.size());
  CacheGovernor::Loan loan = uses_.governor.lend_if_spare(residual.size());
  if (!loan) return;
  paused->residual = io::Memory(residual.size());
  std::ranges::copy(residual, paused->residual.data());
  paused->loan = std::move(loan);
  paused->lost = false;
}

bool StepRunner::run_prompt_step(const std::shared_ptr<PromptStep>& step, model::ForwardPass::Request request,
                                 std::size_t first_logits_row,
                                 pipeline::FunctionRef<void(std::size_t, std::span<const float>)> on_logits) {
  const auto start = pipeline::Clock::now();
  const std::size_t rows = step->positions.size();
  request.positions = step->positions;
  request.arithmetic = prompt_arithmetic();
  request.first_sublayer = step->next_sublayer;
  uses_.governor.make_room_for_batch(rows);
  vacate_for(step.get());
  if (step->loan) {
    std::ranges::copy(std::exchange(step->residual, {}).bytes(), forward_.residual(rows).begin());
    step->loan.reset();
  }

  std::optional<std::size_t> paused_at;
  uses_.context.executor.run([&] {
    paused_at = forward_.run(request);
    if (paused_at) return;
    for (std::size_t first = first_logits_row; first < rows; first += logit_rows) {
      const kernels::Rows block = logits(std::min(logit_rows, rows - first));
      forward_.logits(first, block, request.cancelled);
      for (std::size_t row = 0; row < block.count; ++row) on_logits(first + row, block[row]);
    }
  });
  uses_.counters.add_prompt_step(paused_at ? 0 : rows, pipeline::seconds(pipeline::Clock::now() - start));
  if (!paused_at) return true;
  step->next_sublayer = *paused_at;
  paused_in_place_ = step;
  return false;
}

void StepRunner::run_generation_step(std::span<NextToken* const> sequences) {
  const auto start = pipeline::Clock::now();
  const std::span positions = std::span(generation_positions_).first(sequences.size());
  std::ranges::transform(sequences, positions.begin(), &NextToken::position);
  const auto embed_row = [&](std::size_t row, std::span<float> out) { embed(sequences[row]->token, out); };
  const auto all_cancelled = [&] {
    return std::ranges::all_of(sequences, [](const NextToken* next) { return next->stop.stop_requested(); });
  };
  const auto before_layer = [&](std::size_t) { uses_.governor.poll(); };

  vacate_for(nullptr);
  const kernels::Rows out = logits(sequences.size());
  uses_.context.executor.run([&] {
    forward_.run({positions, kernels::Arithmetic::matvec, embed_row, all_cancelled, before_layer});
    forward_.logits(0, out, all_cancelled);
  });
  for (std::size_t row = 0; row < out.count; ++row) std::ranges::copy(out[row], sequences[row]->logits.begin());
  uses_.counters.add_generation_step(sequences.size(), pipeline::seconds(pipeline::Clock::now() - start));
}

}  // namespace waste::engine
