#include "pipeline/compute/compute_stage.hpp"

#include <algorithm>
#include <utility>

namespace waste::pipeline {
namespace {

using Phase = Job::Phase;

Phase phase_after(Phase phase, kernels::Arithmetic arithmetic) {
  if (phase == Phase::up) return arithmetic == kernels::Arithmetic::matvec ? Phase::down : Phase::pack;
  return phase == Phase::pack ? Phase::down : Phase::computed;
}

/// For counts that were read one after the other while both grew.
std::size_t excess(std::size_t count, std::size_t later_count) { return count - std::min(count, later_count); }

}  // namespace

ComputeStage::ComputeStage(const Experts& experts, ExpertCache& cache, LayerProgress& progress, FetchStage& fetch,
                           ExpertMath& math, Dispatcher& dispatcher, Executor& executor)
    : experts_(experts),
      cache_(cache),
      progress_(progress),
      fetch_(fetch),
      math_(math),
      dispatcher_(dispatcher),
      monitor_(dispatcher.monitor()),
      executor_(executor),
      merge_(experts.shape, progress, math, executor.workers()),
      shifts_(executor.workers()) {}

void ComputeStage::run(const Layer& layer) {
  const auto start = Clock::now();
  math_.begin_layer(layer, executor_);
  const auto decoded = Clock::now();
  if (monitor_.tracer)
    monitor_.tracer->span("decode", {Track::Kind::worker}, start, decoded, static_cast<int>(layer.bank));

  merge_.begin_layer();
  executor_.parallel_for(shifts_.size(), [&](std::size_t index, std::size_t worker) {
    shifts_[index] = {worker};
    work(layer, shifts_[index], index == 0);
  });
  monitor_.starved.set(false);
  monitor_.merge_held.set(false);

  const Monitor::Lock lock(monitor_);
  monitor_.stage(Stage::decode).busy_s += seconds(decoded - start);
  for (const Shift& shift : shifts_) {
    for (std::size_t stage = 0; stage < shift.busy.size(); ++stage) {
      monitor_.stats.stages[stage].busy_s += seconds(shift.busy[stage]);
    }
    monitor_.stage(Stage::matvec).blocked_s += seconds(shift.idle);
  }
  if (progress_.failure()) std::rethrow_exception(progress_.failure());
}

// A batch merges a result while it is still in a cache. A token's few results are merged together, when workers are
// left over.
void ComputeStage::work(const Layer& layer, Shift& shift, bool polls) {
  const bool serial = dispatcher_.options().serial;
  const bool merges_first = layer.arithmetic == kernels::Arithmetic::matmul;
  ++awake_;
  for (auto seen = monitor_.announcements(); !progress_.over(); seen = monitor_.announcements()) {
    if (polls) poll(layer.cancelled);
    if (progress_.over()) break;
    if (shift.owes_advance) {
      if (const Monitor::Lock lock(monitor_, std::try_to_lock); lock) advance_fetch(shift);
    }
    const bool may_work = !serial || !progress_.may_read;
    if (may_work && (back_pages(shift) || (merges_first && merge(shift)) || compute(layer, shift) || merge(shift))) {
      continue;
    }
    if (shift.owes_advance || serial) {
      const Monitor::Lock lock(monitor_);
      if (shift.owes_advance) advance_fetch(shift);
      if (serial) take_turns();
    }
    idle(shift, seen);
  }
  --awake_;
}

void ComputeStage::poll(CancelCheck cancelled) {
  try {
    if (cancelled && cancelled()) throw Cancelled();
  } catch (...) {
    fail_with_current_exception();
  }
}

void ComputeStage::fail_with_current_exception() {
  const Monitor::Lock lock(monitor_);
  progress_.fail(std::current_exception());
  monitor_.announce();
}

void ComputeStage::advance_fetch(Shift& shift) {
  shift.owes_advance = false;
  fetch_.advance();
}

// Serial: read until nothing more can be read, then compute until nothing more can be computed.
void ComputeStage::take_turns() {
  if (progress_.may_read ? dispatcher_.in_flight(fetch_) > 0 : progress_.can_proceed()) return;
  progress_.may_read = !progress_.may_read;
  fetch_.advance();
  monitor_.announce();
}

void ComputeStage::idle(Shift& shift, std::uint64_t announcements) {
  if (--awake_ == 0) monitor_.starved.set(true);
  const auto start = Clock::now();
  monitor_.wait(announcements);
  shift.idle += Clock::now() - start;
  ++awake_;
  monitor_.starved.set(false);
}

void ComputeStage::account(Shift& shift, Stage stage, const char* name, Clock::time_point start, const Job* job) {
  const auto end = Clock::now();
  shift.busy[static_cast<std::size_t>(stage)] += end - start;
  if (monitor_.tracer == nullptr) return;
  monitor_.tracer->span(name, {Track::Kind::worker, static_cast<std::uint16_t>(shift.worker)}, start, end,
                        job != nullptr ? static_cast<int>(job->id.bank) : -1,
                        job != nullptr ? static_cast<int>(job->id.expert) : -1);
}

bool ComputeStage::back_pages(Shift& shift) {
  if (!cache_.pages().behind()) return false;
  const auto start = Clock::now();
  cache_.pages().back_next();
  account(shift, Stage::decode, "new pages", start);
  return true;
}

bool ComputeStage::merge(Shift& shift) {
  const auto stripe = merge_.claim(shift.worker);
  if (!stripe) return false;
  const auto start = Clock::now();
  const bool made_room = merge_.merge(*stripe);
  account(shift, Stage::merge, "merge", start);
  if (made_room) {
    note_merge_queue();
    shift.owes_advance |= progress_.fetch_waits;
    monitor_.announce();
  }
  return true;
}

bool ComputeStage::compute(const Layer& layer, Shift& shift) {
  const auto task = claim();
  if (!task) return false;
  if (task->phase == Phase::up && !task->is_check && task->first_part == 0) note_start(*task->job, shift);
  const auto start = Clock::now();
  try {
    const Clock::duration on_tables = execute(*task, shift.worker);
    shift.busy[static_cast<std::size_t>(Stage::decode)] += on_tables;
    shift.busy[static_cast<std::size_t>(Stage::matvec)] -= on_tables;
  } catch (...) {
    if (!task->is_check) {
      fail_with_current_exception();
      return true;
    }
    task->job->damage = std::current_exception();
  }
  const Stage stage = task->is_check || task->phase == Phase::pack ? Stage::decode : Stage::matvec;
  account(shift, stage, task->is_check ? "check" : stage_names[static_cast<std::size_t>(stage)], start, task->job);
  retire(*task, layer.arithmetic, shift);
  return true;
}

std::optional<ComputeStage::Task> ComputeStage::claim() {
  const std::span<Job> window = progress_.window();
  std::size_t runnable_jobs = 0;
  for (std::size_t index = 0; index < window.size() && runnable_jobs < 2 * shifts_.size(); ++index) {
    if (progress_.runnable(window[index])) ++runnable_jobs;
  }
  for (Job& job : window) {
    if (job.after_merged > progress_.merged) break;
    if (const auto task = take_share(job, std::max<std::size_t>(runnable_jobs, 1))) return task;
  }
  return std::nullopt;
}

// While jobs are plentiful a worker takes a whole phase, and keeps its data to itself. As they run out the shares
// shrink, so that all workers, slow ones too, finish together.
std::optional<ComputeStage::Task> ComputeStage::take_share(Job& job, std::size_t runnable_jobs) {
  const std::size_t takers = shifts_.size() == 1 ? 1 : 2 * shifts_.size();
  for (Job::State state = job.state; state.unclaimed_parts > 0;) {
    const std::uint32_t parts = progress_.parts_in(state.phase);
    Task task{&job, state.phase, state.unclaimed_parts > parts};
    if (!task.is_check) {
      task.first_part = parts - state.unclaimed_parts;
      task.parts =
          std::min(static_cast<std::uint32_t>((parts * runnable_jobs + takers - 1) / takers), state.unclaimed_parts);
    }
    if (job.state.compare_exchange_weak(state, {state.phase, state.unclaimed_parts - task.parts})) return task;
  }
  return std::nullopt;
}

void ComputeStage::note_start(Job& job, Shift& shift) {
  if (std::exchange(job.started, true)) return;
  const std::size_t started = ++progress_.started;
  if (monitor_.tracer != nullptr) {
    const std::size_t admitted = progress_.admitted;
    monitor_.note_queue(Stage::decode, excess(admitted, progress_.started));
  }
  monitor_.note_queue(Stage::matvec, excess(started, progress_.computed));
  monitor_.note_queue(Stage::merge, excess(started, progress_.merged));
  shift.owes_advance |= progress_.fetch_waits;
}

/// Returns the time that went into tables.
Clock::duration ComputeStage::execute(const Task& task, std::size_t worker) {
  constexpr std::size_t tile_rows = kernels::ExpertCodec::row_tile;
  const Job& job = *task.job;
  const auto rows_of = [&](Matrix matrix) {
    const std::size_t first = task.first_part * tile_rows;
    return kernels::RowRange{first, std::min(task.parts * tile_rows, experts_.shape.rows(matrix) - first)};
  };
  if (task.is_check) {
    check_record(experts_, cache_, *job.slot);
  } else if (task.phase == Phase::up) {
    math_.up(job, cache_.record(*job.slot).data(), rows_of(up_matrix), worker);
  } else if (task.phase == Phase::pack) {
    math_.pack(job);
  } else {
    return math_.down(job, cache_.record(*job.slot).data(), rows_of(down_matrix), worker);
  }
  return {};
}

// Nothing that came from a record goes further than its first phase until the check has passed.
void ComputeStage::retire(const Task& task, kernels::Arithmetic arithmetic, Shift& shift) {
  Job& job = *task.job;
  if (job.unfinished_parts.fetch_sub(task.parts) != task.parts) return;
  if (job.damage) {
    const Monitor::Lock lock(monitor_);
    fetch_.reject(job, std::exchange(job.damage, nullptr));
  } else {
    const Phase next = phase_after(task.phase, arithmetic);
    progress_.open(job, next);
    if (next == Phase::computed) {
      ++progress_.computed;
      note_merge_queue();
      shift.owes_advance |= progress_.fetch_waits;
    }
  }
  monitor_.announce();
}

void ComputeStage::note_merge_queue() {
  const std::size_t head = progress_.merged;
  monitor_.merge_held.set(head < progress_.jobs.size() && progress_.computed > head &&
                          progress_.jobs[head].phase() != Phase::computed);
  if (monitor_.tracer == nullptr) return;
  const std::size_t started = progress_.started;
  monitor_.note_queue(Stage::matvec, excess(started, progress_.computed));
  monitor_.note_queue(Stage::merge, excess(started, progress_.merged));
}

}  // namespace waste::pipeline
