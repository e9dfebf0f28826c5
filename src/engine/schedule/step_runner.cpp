#include "engine/schedule/step_runner.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace waste::engine {

StepRunner::StepRunner(const Dependencies& uses, std::size_t sessions)
    : uses_(uses),
      forward_(uses.network, uses.allocation.pass_rows(uses.allocation.plan().batch), uses.context, uses.pipeline,
               uses.stream),
      scratch_loan_(uses.pool, MemoryPool::all_planned),
      logits_(uses.allocation.logit_rows() * uses.network.spec().vocab * sizeof(float)),
      generation_stream_(model::ForwardPass::stream_bytes(uses.network, uses.allocation.generation_rows())),
      generation_positions_(uses.allocation.generation_rows()) {
  segments_.reserve(sessions);
  const model::TableNeed& tables = uses.network.inventory().tables;
  if (tables.rows == 0) return;
  generation_table_ = std::make_unique<TableReader>(uses.network, uses.trunk, uses.files, uses.pipeline);
  prompt_table_ = std::make_unique<TableReader>(uses.network, uses.trunk, uses.files, uses.pipeline);
  first_looking_sublayer_ = uses.network.layers()[tables.first_layer].front().index;
}

kernels::Arithmetic StepRunner::prompt_arithmetic() const {
  return uses_.allocation.plan().batch > 1 ? kernels::Arithmetic::matmul : kernels::Arithmetic::matvec;
}

Slicer::Shape StepRunner::slicing() const {
  const model::RoutedExperts experts = uses_.network.inventory().experts();
  Slicer::Shape shape{std::vector<bool>(forward_.sublayers()), uses_.allocation.plan().batch,
                      experts.top_k == 0 ? 1 : experts.count / experts.top_k};
  for (std::size_t index = 0; index < forward_.sublayers(); ++index) {
    shape.has_experts[index] = forward_.has_experts(index);
  }
  return shape;
}

kernels::Rows StepRunner::logits(std::size_t rows) const {
  const std::size_t vocab = uses_.network.spec().vocab;
  return {logits_.as<float>().data(), rows, vocab, vocab};
}

void StepRunner::embed(Token token, std::span<float> row, std::vector<std::byte>& buffer) const {
  uses_.trunk.read_row(uses_.network.embedding(), static_cast<std::size_t>(token), row, buffer);
}

void StepRunner::look_up(std::span<const Token> tokens, std::size_t first, kernels::Rows stream) const {
  for (std::size_t done = 0; prompt_table_ && done < stream.count; done += TableReader::capacity) {
    const std::size_t count = std::min(TableReader::capacity, stream.count - done);
    const std::lock_guard lock(prompt_table_mutex_);
    prompt_table_->clear();
    for (std::size_t row = done; row < done + count; ++row)
      prompt_table_->add(tokens.first(first + row + 1), stream[row]);
    prompt_table_->start();
    prompt_table_->finish(0, count);
  }
}

void StepRunner::run_slice(Slice& slice) {
  const auto start = pipeline::Clock::now();
  if (slice.rows > scratch_rows_) {
    scratch_loan_.try_resize(uses_.allocation.batch_scratch_bytes(slice.rows));
    scratch_rows_ = slice.rows;
  }
  uses_.governor.poll();

  segments_.clear();
  std::size_t travelling_rows = 0;
  for (const SliceShare& share : slice.shares) {
    const PromptStep& step = *share.step;
    segments_.push_back({step.positions.subspan(step.row, share.rows), step.stream.rows(step.row, share.rows)});
    travelling_rows += step.rows();
  }
  const std::optional<std::size_t> last = std::exchange(last_sublayer_, {});
  const bool goes_on =
      last && (slice.sublayer == *last + 1 || (slice.sublayer == *last && !forward_.has_experts(*last)));
  uses_.context.executor.run([&] {
    if (!goes_on) forward_.begin(travelling_rows, prompt_arithmetic(), slice.sublayer);
    forward_.run(slice.sublayer, segments_);
  });
  last_sublayer_ = slice.sublayer;

  std::size_t finished_rows = 0;
  for (std::size_t index = 0; index < segments_.size(); ++index) {
    SliceShare& share = slice.shares[index];
    share.error = segments_[index].error;
    const bool finishes = !share.error && slice.sublayer + 1 == forward_.sublayers() &&
                          share.step->row + share.rows == share.step->rows();
    finished_rows += finishes ? share.step->rows() : 0;
  }
  uses_.counters.add_prompt_step(finished_rows, pipeline::seconds(pipeline::Clock::now() - start));
}

kernels::ConstRows StepRunner::prompt_logits(const PromptStep& step, std::size_t first_row) {
  const auto start = pipeline::Clock::now();
  const kernels::Rows out = logits(std::min(uses_.allocation.logit_rows(), step.rows() - first_row));
  const model::Segment segment{step.positions.subspan(first_row, out.count), step.stream.rows(first_row, out.count)};
  uses_.context.executor.run([&] { forward_.logits({&segment, 1}, out); });
  uses_.counters.add_prompt_step(0, pipeline::seconds(pipeline::Clock::now() - start));
  for (std::size_t row = 0; row < out.count; ++row) {
    if (!model::ForwardPass::are_sound(out[row])) std::rethrow_exception(model::ForwardPass::unsound_error());
  }
  return out;
}

void StepRunner::release_scratch() {
  if (scratch_loan_.bytes() == 0) return;
  forward_.release_scratch();
  scratch_rows_ = 0;
  scratch_loan_.try_resize(0);
}

/// Each gets its certain row, and then a guess at a time while there is room.
void StepRunner::share_rows(std::span<NextToken* const> requests) const {
  std::size_t room = uses_.allocation.generation_rows();
  for (NextToken* next : requests) next->rows = 0;
  for (std::size_t row = 0; row < uses_.allocation.session_rows(); ++row) {
    for (NextToken* next : requests) {
      if (room == 0 || row >= next->tokens.size()) continue;
      ++next->rows;
      --room;
    }
  }
}

void StepRunner::lay_out(std::span<NextToken* const> requests) {
  const kernels::Rows stream = forward_.stream_in(generation_stream_, generation_positions_.size());
  segments_.clear();
  if (generation_table_) generation_table_->clear();
  std::size_t first = 0;
  for (NextToken* next : requests) {
    std::exception_ptr error;
    for (std::size_t row = 0; row < next->rows; ++row) {
      generation_positions_[first + row] = {.state = next->position.state,
                                            .index = next->position.index + row,
                                            .tentative = row > 0,
                                            .token = static_cast<std::uint32_t>(next->tokens[row])};
      try {
        embed(next->tokens[row], forward_.embedding_in(stream, first + row), embedding_buffer_);
        if (generation_table_) ask_for_table_rows(*next, row, stream[first + row]);
      } catch (...) {
        if (row == 0) error = std::current_exception();
        next->rows = row;
      }
    }
    segments_.push_back(
        {std::span(generation_positions_).subspan(first, next->rows), stream.rows(first, next->rows), error});
    first += next->rows;
  }
  if (generation_table_) generation_table_->start();
}

void StepRunner::ask_for_table_rows(const NextToken& next, std::size_t row, std::span<float> stream_row) {
  std::array<Token, model::most_looked_at_tokens + 1 + model::most_tentative_rows> tokens{};
  const auto earlier = next.earlier.last(std::min(next.earlier.size(), model::most_looked_at_tokens));
  std::ranges::copy(next.tokens.first(row + 1), std::ranges::copy(earlier, tokens.begin()).out);
  generation_table_->add(std::span(tokens).first(earlier.size() + row + 1), stream_row);
}

void StepRunner::await_table_rows(pipeline::CancelCheck cancelled) {
  const pipeline::TraceSpan span(uses_.context.tracer, "table");
  std::size_t first = 0;
  for (model::Segment& segment : segments_) {
    try {
      if (!segment.error) generation_table_->finish(first, segment.stream.count, cancelled);
    } catch (const pipeline::Cancelled&) {
      throw;
    } catch (...) {
      segment.error = std::current_exception();
    }
    first += segment.stream.count;
  }
}

void StepRunner::hand_out_logits(std::span<NextToken* const> requests, kernels::ConstRows rows) const {
  std::size_t first = 0;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    NextToken& next = *requests[index];
    next.error = segments_[index].error;
    if (next.error) continue;
    const std::size_t computed = std::exchange(next.rows, 0);
    for (; next.rows < computed && model::ForwardPass::are_sound(rows[first + next.rows]); ++next.rows) {
      std::ranges::copy(rows[first + next.rows], &next.logits[next.rows * rows.width]);
    }
    if (next.rows == 0) next.error = model::ForwardPass::unsound_error();
    first += computed;
  }
}

void StepRunner::run_generation_step(std::span<NextToken* const> requests) {
  const auto start = pipeline::Clock::now();
  last_sublayer_.reset();
  share_rows(requests);
  std::size_t rows = 0;
  for (const NextToken* next : requests) rows += next->rows;
  const auto all_cancelled = [&] {
    return std::ranges::all_of(requests, [](const NextToken* next) { return next->stop.stop_requested(); });
  };

  const kernels::Rows out = logits(rows);
  uses_.context.executor.run([&] {
    forward_.begin(rows, kernels::Arithmetic::matvec, 0);
    lay_out(requests);
    for (std::size_t sublayer = 0; sublayer < forward_.sublayers(); ++sublayer) {
      uses_.governor.poll();
      if (sublayer == first_looking_sublayer_) await_table_rows(all_cancelled);
      forward_.run(sublayer, segments_, all_cancelled);
    }
    forward_.logits(segments_, out, all_cancelled);
  });
  hand_out_logits(requests, out);
  uses_.counters.add_generation_step(requests.size(), pipeline::seconds(pipeline::Clock::now() - start));
}

}  // namespace waste::engine
