#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "engine/counters.hpp"
#include "engine/load/table_reader.hpp"
#include "engine/memory/allocation.hpp"
#include "engine/memory/cache_governor.hpp"
#include "engine/schedule/slicer.hpp"
#include "model/forward_pass.hpp"

namespace waste::engine {

/// Runs generation steps and slices of prompts on the workers. Its const functions are for any thread; the others are
/// for whoever has the model, by StepQueue.
class StepRunner {
 public:
  /// All of which must outlive it.
  struct Dependencies {
    const model::Network& network;
    const Allocation& allocation;
    pipeline::Context context;
    pipeline::Pipeline& pipeline;
    pipeline::TrunkStream* stream;
    const TrunkOnDisk& trunk;
    ModelFiles& files;
    MemoryPool& pool;
    CacheGovernor& governor;
    Counters& counters;
  };

  StepRunner(const Dependencies& uses, std::size_t sessions);

  /// Chosen by the plan and not by a step's size, so that how a prompt is divided changes no result.
  kernels::Arithmetic prompt_arithmetic() const;
  Slicer::Shape slicing() const;
  const model::ForwardPass& forward() const { return forward_; }
  /// `buffer` is scratch, best kept between calls.
  void embed(Token token, std::span<float> row, std::vector<std::byte>& buffer) const;
  /// Gives the rows of a prompt's stream, which are its positions from `first` on, the values of their table rows.
  void look_up(std::span<const Token> tokens, std::size_t first, kernels::Rows stream) const;

  void run_generation_step(std::span<NextToken* const> requests);
  void run_slice(Slice& slice);
  /// The logits of a finished step's rows from `first_row` on, as many as logit_rows. Valid until the turn ends.
  kernels::ConstRows prompt_logits(const PromptStep& step, std::size_t first_row);
  /// Returns to the cache what prompts needed beyond a generation step.
  void release_scratch();

 private:
  kernels::Rows logits(std::size_t rows) const;
  void share_rows(std::span<NextToken* const> requests) const;
  void lay_out(std::span<NextToken* const> requests);
  void ask_for_table_rows(const NextToken& next, std::size_t row, std::span<float> stream_row);
  void await_table_rows(pipeline::CancelCheck cancelled);
  void hand_out_logits(std::span<NextToken* const> requests, kernels::ConstRows rows) const;

  Dependencies uses_;
  model::ForwardPass forward_;
  MemoryPool::Loan scratch_loan_;
  std::size_t scratch_rows_ = 0;              ///< of the largest slice since release_scratch()
  std::optional<std::size_t> last_sublayer_;  ///< unless something else has run since that slice
  std::vector<model::Segment> segments_;
  io::Memory logits_;
  io::Memory generation_stream_;
  std::vector<model::Position> generation_positions_;
  std::vector<std::byte> embedding_buffer_;

  // Null for a model without tables.
  std::unique_ptr<TableReader> generation_table_;
  std::unique_ptr<TableReader> prompt_table_;
  mutable std::mutex prompt_table_mutex_;
  std::size_t first_looking_sublayer_ = SIZE_MAX;
};

}  // namespace waste::engine
