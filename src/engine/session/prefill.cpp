#include "engine/session/prefill.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace waste::engine {
namespace {

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw pipeline::Cancelled();
}

/// The last position is always computed, for its logits.
std::span<const Key> reusable_keys(const PromptLayout& layout) {
  return std::span(layout.keys).first(layout.keys.size() - 1);
}

}  // namespace

struct Prefill::Step {
  Step(MemoryPool::Borrower& borrower, std::uint64_t planned_bytes) : loan(borrower, planned_bytes) {}

  std::size_t first() const { return positions.front().index; }
  std::size_t end() const { return positions.back().index + 1; }
  void set_maker(std::thread::id maker) const {
    for (const SnapshotStore::Begun& snapshot : snapshots) snapshot->maker = maker;
  }

  MemoryPool::Loan loan;
  io::Memory stream;
  std::vector<model::Position> positions;
  std::vector<SnapshotStore::Begun> snapshots;
  PromptStep work;
};

Prefill::Prefill(Core& core, model::State& state, SessionMemory& memory)
    : core_(core), state_(state), memory_(memory), images_(core, memory.borrower()) {}

Prefill::~Prefill() = default;

void Prefill::keep_within(std::size_t unchanged) {
  if (step_ && step_->end() > unchanged) step_.reset();
}

void Prefill::forget() {
  step_.reset();
  images_.clear();
}

std::size_t Prefill::run(const Request& request) {
  throw_if_stopped(request.stop);
  core_.queue().refuse_reentry();
  const std::size_t total = request.layout.keys.size();
  const std::size_t reused = find_start(request);
  const Progress& on_progress = request.options.on_progress;
  images_.encode(request.content, request.stop, [&] {
    if (on_progress) on_progress(0, total - reused);
    throw_if_stopped(request.stop);
  });

  const std::vector<std::size_t> snapshot_at = snapshot_positions(request.layout);
  while (request.computed < total) {
    if (!step_) begin_step(request, snapshot_at);
    // Half-way through the layers, recurrent state serves no position at all.
    if (!core_.inventory().state.can_rewind()) request.computed = 0;
    step_->set_maker(std::this_thread::get_id());
    try {
      run_slices(request, reused);
    } catch (...) {
      step_->set_maker({});
      if (step_->work.error || request.options.on_logits) step_.reset();
      throw;
    }
    finish_step(request, snapshot_at);
    if (request.computed == total) break;
    if (on_progress) on_progress(request.computed - reused, total - reused);
    throw_if_stopped(request.stop);
  }
  images_.clear();
  return reused;
}

std::size_t Prefill::find_start(const Request& request) {
  const std::size_t total = request.layout.keys.size();
  for (;;) {
    memory_.cover(total, request.stop);
    core_.make_way(request.stop);
    // Another session may since have left a snapshot that saves more than the paused step.
    if (step_ && static_cast<double>(core_.snapshots().most_served(reusable_keys(request.layout))) >
                     static_cast<double>(step_->first()) +
                         static_cast<double>(step_->work.rows()) * core_.queue().slicer().progress(step_->work)) {
      step_.reset();
    }
    if (!step_) restore(request);
    memory_.trim(total);

    const std::size_t losses = memory_.losses();
    images_.want(request.content, request.layout, step_ ? step_->end() : request.computed, request.stop);
    if (memory_.losses() == losses) return step_ ? step_->first() : request.computed;
  }
}

void Prefill::restore(const Request& request) {
  if (!request.options.on_logits) {
    SnapshotStore& snapshots = core_.snapshots();
    const std::span<const Key> wanted = reusable_keys(request.layout);
    // Clients that come together often bring the same long beginning, which is better computed once.
    while (snapshots.is_worth_awaiting(wanted, std::max(request.computed, snapshots.most_served(wanted)))) {
      throw_if_stopped(request.stop);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    const auto make_room = [&](std::size_t positions) {
      if (!memory_.try_cover(positions)) return false;
      core_.make_way({});
      return true;
    };
    request.computed = snapshots.restore(wanted, std::exchange(request.computed, 0), state_, make_room);
  }
  if (request.computed == 0) state_.clear();
}

/// After the first message, which many conversations share, and after the last two, where a retry or an edit parts.
/// A state that can be rewound serves all of those from the last.
std::vector<std::size_t> Prefill::snapshot_positions(const PromptLayout& layout) const {
  std::vector<std::size_t> positions = layout.boundaries;
  const std::size_t last = layout.keys.size() - 1;
  if (positions.empty() || positions.back() > last) positions.push_back(last);
  std::erase_if(positions, [&](std::size_t position) { return position > last; });
  if (core_.inventory().state.can_rewind()) return {positions.back()};
  if (positions.size() > 3) positions.erase(positions.begin() + 1, positions.end() - 2);
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  return positions;
}

void Prefill::begin_step(const Request& request, std::span<const std::size_t> snapshot_at) {
  const Allocation& allocation = core_.allocation();
  const std::span<const Key> keys = request.layout.keys;
  const std::size_t first = request.computed;
  const auto forced_end = std::ranges::find_if(snapshot_at, [&](std::size_t position) {
    return position > first && core_.snapshots().fits_only_on_disk(position);
  });
  const std::size_t left = (forced_end != snapshot_at.end() ? *forced_end : keys.size()) - first;

  // Steps of equal size: a short last one would read nearly as many experts as a full one.
  auto step = std::make_unique<Step>(memory_.borrower(), allocation.planned_prompt_bytes());
  const std::uint64_t for_others = images_.empty() ? allocation.image_room_bytes() : 0;
  std::size_t rows = divide_up(left, divide_up(left, core_.plan().batch));
  while (!step->loan.try_resize(allocation.prompt_bytes(rows), for_others)) {
    rows = std::max(rows / 2, allocation.least_prompt_rows());
  }

  step->positions.reserve(rows);
  for (std::size_t count = first + 1; count <= first + rows; ++count) {
    model::Position& position = step->positions.emplace_back(model::Position{&state_, count - 1});
    if (!std::ranges::binary_search(snapshot_at, count)) continue;
    if (SnapshotStore::Begun snapshot = core_.snapshots().begin(keys.first(count), rows, memory_.borrower())) {
      position.snapshot = &snapshot->state;
      step->snapshots.push_back(std::move(snapshot));
    }
  }

  core_.make_way(request.stop);
  const model::ForwardPass& forward = core_.steps().forward();
  step->stream = io::Memory(model::ForwardPass::stream_bytes(core_.network(), rows));
  step->work.positions = step->positions;
  step->work.stream = forward.stream_in(step->stream, rows);
  std::vector<std::byte> buffer;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::span<float> embedding = forward.embedding_in(step->work.stream, row);
    if (const Key key = keys[first + row]; is_image(key)) {
      std::ranges::copy(images_.at(first + row), embedding.begin());
    } else {
      core_.steps().embed(static_cast<Token>(key), embedding, buffer);
      step->positions[row].token = static_cast<std::uint32_t>(key);
    }
  }
  core_.steps().look_up(request.content.tokens, first, step->work.stream);
  step_ = std::move(step);
}

void Prefill::run_slices(const Request& request, std::size_t reused) {
  StepQueue& queue = core_.queue();
  PromptStep& work = step_->work;
  if (!queue.slicer().is_finished(work)) {
    double done = queue.slicer().progress(work);
    const StepQueue::Enrolment enrolment = queue.enrol(work);
    while ((done = queue.advance(enrolment, done, request.stop)) < 1) {
      if (request.options.on_progress) {
        const auto rows_done = static_cast<std::size_t>(done * static_cast<double>(step_->positions.size()));
        request.options.on_progress(step_->first() - reused + rows_done, request.layout.keys.size() - reused);
      }
      throw_if_stopped(request.stop);
    }
  }
  if (work.error) std::rethrow_exception(work.error);
}

void Prefill::finish_step(const Request& request, std::span<const std::size_t> snapshot_at) {
  const std::unique_ptr<Step> step = std::move(step_);
  // Logits come first: a state that gives none is no state to keep.
  hand_out_logits(request, *step);
  for (SnapshotStore::Begun& snapshot : step->snapshots) core_.snapshots().commit(std::move(snapshot), state_);
  if (std::ranges::binary_search(snapshot_at, step->end())) {
    core_.snapshots().write(std::span(request.layout.keys).first(step->end()), state_);
  }
  request.computed = step->end();
}

void Prefill::hand_out_logits(const Request& request, const Step& step) {
  const std::size_t total = request.layout.keys.size();
  const auto& on_logits = request.options.on_logits;
  for (std::size_t position = on_logits ? step.first() : total - 1; position < step.end();) {
    if (on_logits) throw_if_stopped(request.stop);
    const StepQueue::Turn turn = core_.queue().take_turn();
    const kernels::ConstRows logits = core_.steps().prompt_logits(step.work, position - step.first());
    for (std::size_t row = 0; row < logits.count; ++row, ++position) {
      if (position + 1 == total) std::ranges::copy(logits[row], request.logits.begin());
      if (on_logits) on_logits(position, logits[row]);
    }
  }
}

}  // namespace waste::engine
