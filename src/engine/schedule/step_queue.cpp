#include "engine/schedule/step_queue.hpp"

#include <algorithm>
#include <utility>

#include "support/fail.hpp"

namespace waste::engine {
namespace {

/// The time that generation earns for each second of other work. A prompt so takes a quarter longer, and somewhat
/// more for the experts that the two take from one another's cache.
constexpr double generation_share = 0.25;
/// In usual steps: what a slice aims at while somebody is generating, and the longest run of slices between two steps.
constexpr double slice_steps = 8;
constexpr double longest_gap_steps = 12;
/// A member that misses so many steps is stuck, as behind a client that does not read, and is no longer waited for.
constexpr std::size_t most_short_steps = 32;

}  // namespace

StepQueue::StepQueue(std::size_t sessions, Slicer slicer, Work work)
    : slicer_(std::move(slicer)), work_(std::move(work)) {
  waiting_.reserve(sessions);
  running_.reserve(sessions);
  prompts_.reserve(sessions);
  slice_.shares.reserve(sessions);
}

void StepQueue::require_outside_turn() const {
  if (holder_ != std::this_thread::get_id()) return;
  fail(ErrorCode::invalid_argument, "a callback that runs inside a step cannot use the same engine");
}

void StepQueue::refuse_reentry() const {
  const std::lock_guard lock(mutex_);
  require_outside_turn();
}

void StepQueue::notify() {
  ++changes_;
  changed_.notify_all();
}

void StepQueue::occupy() {
  holder_ = std::this_thread::get_id();
  occupied_at_ = Clock::now();
}

double StepQueue::vacate() {
  holder_ = {};
  vacated_at_ = Clock::now();
  notify();
  return pipeline::seconds(vacated_at_ - occupied_at_);
}

void StepQueue::credit_generation(double others_s) {
  credit_s_ = std::min(credit_s_, 0.0) + generation_share * others_s;
  since_step_s_ += others_s;
}

StepQueue::Due StepQueue::due(std::optional<Clock::time_point>& until) const {
  if (holder_ != std::thread::id()) return Due::nothing;
  if (!has_other_work() || credit_s_ > 0) {
    const std::size_t expected = short_steps_ < most_short_steps ? members_ : std::min(members_, present_);
    if (waiting_.size() < expected && Clock::now() < gather_until_) {
      until = gather_until_;
      return Due::nothing;
    }
    if (!waiting_.empty()) return Due::step;
  }
  if (!turns_.empty() && (prompts_.empty() || turn_credit_s_ >= 0)) return Due::turn;
  return prompts_.empty() ? Due::nothing : Due::slice;
}

bool StepQueue::serve(Lock& lock, const std::stop_token& stop, pipeline::FunctionRef<bool()> satisfied) {
  while (!satisfied()) {
    if (stop.stop_requested()) return false;
    std::optional<Clock::time_point> until;
    const Due next = due(until);
    const auto has_changed = [this, seen = changes_] { return changes_ != seen; };
    if (next == Due::step) {
      lead_step(lock);
    } else if (next == Due::slice) {
      lead_slice(lock);
    } else if (until) {
      changed_.wait_until(lock, stop, *until, has_changed);
    } else if (!satisfied()) {  // a turn may have come due since the first look, with nobody left to say so
      changed_.wait(lock, stop, has_changed);
    }
  }
  return true;
}

StepQueue::Turn StepQueue::take_turn(const std::stop_token& stop) {
  Lock lock(mutex_);
  require_outside_turn();
  const void* ticket = &lock;
  turns_.push_back(ticket);
  const bool granted = serve(lock, stop, [&] {
    std::optional<Clock::time_point> until;
    return turns_.front() == ticket && due(until) == Due::turn;
  });
  std::erase(turns_, ticket);
  if (!granted) {
    notify();
    throw pipeline::Cancelled();
  }
  occupy();
  return {this, [](StepQueue* queue) {
            const std::lock_guard guard(queue->mutex_);
            const double seconds = queue->vacate();
            queue->credit_generation(seconds);
            queue->turn_credit_s_ -= seconds;
          }};
}

StepQueue::Turn StepQueue::take_idle_turn(std::chrono::milliseconds quiet) {
  const std::lock_guard lock(mutex_);
  const bool is_idle =
      holder_ == std::thread::id() && !has_other_work() && waiting_.empty() && Clock::now() - vacated_at_ >= quiet;
  if (is_idle) occupy();
  return {is_idle ? this : nullptr, [](StepQueue* queue) {
            const std::lock_guard guard(queue->mutex_);
            queue->holder_ = {};
            queue->notify();
          }};
}

bool StepQueue::is_wanted() const {
  const std::lock_guard lock(mutex_);
  return has_other_work() || !waiting_.empty();
}

StepQueue::Membership StepQueue::join() {
  const std::lock_guard lock(mutex_);
  ++members_;
  return {this, [](StepQueue* queue) {
            const std::lock_guard guard(queue->mutex_);
            --queue->members_;
            queue->notify();
          }};
}

void StepQueue::step(NextToken& next) {
  Lock lock(mutex_);
  require_outside_turn();
  if (waiting_.empty()) gather_until_ = Clock::now() + patience_;
  waiting_.push_back(&next);
  if (!serve(lock, next.stop, [&] { return next.started; })) {
    std::erase(waiting_, &next);
    notify();
    throw pipeline::Cancelled();
  }
  changed_.wait(lock, [&] { return next.done; });
  if (next.error) std::rethrow_exception(next.error);
}

void StepQueue::lead_step(Lock& lock) {
  occupy();
  running_.swap(waiting_);
  for (NextToken* next : running_) next->started = true;
  const bool prompts_wait = !prompts_.empty();
  lock.unlock();
  std::exception_ptr error;
  try {
    work_.run_step(running_, prompts_wait);
  } catch (...) {
    error = std::current_exception();
  }

  lock.lock();
  const double seconds = vacate();
  patience_ = std::clamp<Clock::duration>((vacated_at_ - occupied_at_) / 4, std::chrono::milliseconds(1),
                                          std::chrono::milliseconds(100));
  gather_until_ = vacated_at_ + patience_;
  present_ = running_.size() + waiting_.size();
  short_steps_ = present_ < members_ ? short_steps_ + 1 : 0;
  credit_s_ = has_other_work() ? credit_s_ - seconds : 0;
  since_step_s_ = 0;
  // A step between slices finds the cache spoilt, so it can only show that the usual one is quicker than was thought.
  if (usual_step_s_ == 0) usual_step_s_ = seconds;
  if (!error && (!prompts_wait || seconds < usual_step_s_)) usual_step_s_ += (seconds - usual_step_s_) / 4;
  for (NextToken* next : running_) {
    if (!next->error) next->error = error;
    next->seconds = seconds;
    next->sessions = running_.size();
    next->done = true;
  }
  running_.clear();
}

StepQueue::Enrolment StepQueue::enrol(PromptStep& step) {
  const std::lock_guard lock(mutex_);
  require_outside_turn();
  Slicer::admit(step, prompts_);
  prompts_.push_back(&step);
  notify();
  return {&step, {this}};
}

void StepQueue::withdraw(PromptStep& step) {
  Lock lock(mutex_);
  std::erase(prompts_, &step);
  if (slice_.held_back == &step) slice_.held_back = nullptr;
  changed_.wait(lock, [&] { return !is_slicing_ || std::ranges::count(slice_.shares, &step, &SliceShare::step) == 0; });
  notify();
}

double StepQueue::advance(const Enrolment& step, double done, const std::stop_token& stop) {
  Lock lock(mutex_);
  const auto progress = [&] { return slicer_.is_finished(*step) ? 1 : slicer_.progress(*step); };
  serve(lock, stop, [&] { return progress() > done; });
  return progress();
}

void StepQueue::lead_slice(Lock& lock) {
  const bool is_generating = members_ > 0 || !waiting_.empty();
  slicer_.choose(prompts_, is_generating ? slice_steps * usual_step_s_ : 0, slice_);
  if (!waiting_.empty() && since_step_s_ > 0 && since_step_s_ + slice_.expected_s > longest_gap_steps * usual_step_s_) {
    return lead_step(lock);
  }
  occupy();
  is_slicing_ = true;
  lock.unlock();
  try {
    work_.run_slice(slice_);
  } catch (...) {
    for (SliceShare& share : slice_.shares) share.error = std::current_exception();
  }

  lock.lock();
  is_slicing_ = false;
  const double seconds = vacate();
  credit_generation(seconds);
  turn_credit_s_ = seconds;
  slicer_.record(slice_, seconds);
  std::erase_if(prompts_, [this](const PromptStep* step) { return slicer_.is_finished(*step); });
}

}  // namespace waste::engine
