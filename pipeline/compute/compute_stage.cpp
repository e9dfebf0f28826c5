#include "pipeline/compute/compute_stage.hpp"

#include <algorithm>

namespace waste::pipeline {
namespace {

using Phase = Job::Phase;

constexpr std::size_t tile_rows = kernels::ExpertCodec::row_tile;

Stage stage_of(Phase phase) {
  if (phase == Phase::computed) return Stage::merge;
  return phase == Phase::up || phase == Phase::down ? Stage::matvec : Stage::decode;
}

Phase phase_after(Phase phase, kernels::Arithmetic arithmetic) {
  if (phase == Phase::up && arithmetic == kernels::Arithmetic::matvec) return Phase::down;
  return static_cast<Phase>(static_cast<int>(phase) + 1);
}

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
      executor_(executor) {}

void ComputeStage::run(const Layer& layer) {
  const auto start = Clock::now();
  math_.begin_layer(layer, executor_);
  const auto decoded = Clock::now();
  if (monitor_.tracer)
    monitor_.tracer->span("decode", {Track::Kind::worker}, start, decoded, static_cast<int>(layer.bank));

  computed_ = 0;
  executor_.parallel_for(executor_.workers(), [&](std::size_t, std::size_t worker) { work(layer, worker); });

  const Monitor::Lock lock(monitor_);
  monitor_.stage(Stage::decode).busy_s += seconds(decoded - start);
  monitor_.starved.set(false);
  monitor_.merge_held.set(false);
  if (progress_.failure) std::rethrow_exception(progress_.failure);
}

void ComputeStage::work(const Layer& layer, std::size_t worker) {
  Monitor::Lock lock(monitor_);
  while (progress_.merged < progress_.jobs.size()) {
    poll(layer.cancelled);
    if (progress_.failure) break;
    const auto task = dispatcher_.options().serial ? claim_in_turns() : claim();
    if (!task) {
      idle(lock);
      continue;
    }
    monitor_.starved.set(false);
    ++running_;
    lock.unlock();
    const Report report = perform(*task, worker);
    lock.lock();
    --running_;
    retire(*task, report, layer.arithmetic);
    monitor_.announce();
  }
  monitor_.announce();
}

void ComputeStage::poll(CancelCheck cancelled) {
  try {
    if (cancelled && cancelled()) throw Cancelled();
  } catch (...) {
    progress_.fail(std::current_exception());
  }
}

void ComputeStage::idle(Monitor::Lock& lock) {
  monitor_.starved.set(running_ == 0);
  const auto start = Clock::now();
  monitor_.wait(lock);
  monitor_.stage(Stage::matvec).blocked_s += seconds(Clock::now() - start);
}

std::size_t ComputeStage::parts_in(Phase phase) const {
  if (stage_of(phase) != Stage::matvec) return 1;
  return (experts_.shape.rows(phase == Phase::up ? up_matrix : down_matrix) + tile_rows - 1) / tile_rows;
}

std::optional<ComputeStage::Task> ComputeStage::claim() {
  if (Job& head = progress_.jobs[progress_.merged]; head.phase == Phase::computed && !merging_) {
    merging_ = true;
    return Task{&head, Phase::computed};
  }
  Job* oldest = nullptr;
  std::size_t runnable_jobs = 0;
  for (Job& job : progress_.window()) {
    if (!progress_.runnable(job)) continue;
    ++runnable_jobs;
    if (oldest == nullptr && job.claimed_parts < parts_in(job.phase)) oldest = &job;
  }
  if (oldest == nullptr) return std::nullopt;
  return take_share(*oldest, runnable_jobs);
}

// Serial: read until nothing more can be read, then compute until nothing more can be computed.
std::optional<ComputeStage::Task> ComputeStage::claim_in_turns() {
  if (progress_.may_read && dispatcher_.in_flight(fetch_) > 0) return std::nullopt;
  progress_.may_read = false;
  const auto task = claim();
  if (!task && running_ == 0) {
    progress_.may_read = true;
    fetch_.advance();
  }
  return task;
}

// While jobs are plentiful a worker takes a whole phase, and keeps its data to itself. As they run out the shares
// shrink, so that all workers finish together.
ComputeStage::Task ComputeStage::take_share(Job& job, std::size_t runnable_jobs) {
  const std::size_t parts = parts_in(job.phase);
  const std::size_t takers = executor_.workers() == 1 ? 1 : 2 * executor_.workers();
  const std::size_t share = std::min((parts * runnable_jobs + takers - 1) / takers, parts - job.claimed_parts);
  const Task task{&job, job.phase, job.claimed_parts, share};
  job.claimed_parts += share;
  if (job.phase == Phase::up && !job.started) {
    job.started = true;
    ++progress_.started;
    monitor_.note_queue(Stage::matvec, progress_.started - computed_);
    fetch_.advance();
  }
  if (job.claimed_parts < parts || runnable_jobs > 1) monitor_.announce();
  return task;
}

ComputeStage::Report ComputeStage::perform(const Task& task, std::size_t worker) noexcept {
  Report report;
  const auto start = Clock::now();
  try {
    report.decoding = execute(task, worker);
  } catch (...) {
    report.error = std::current_exception();
  }
  report.busy = Clock::now() - start;
  if (monitor_.tracer != nullptr) {
    monitor_.tracer->span(stage_names[static_cast<std::size_t>(stage_of(task.phase))],
                          {Track::Kind::worker, static_cast<std::uint16_t>(worker)}, start, start + report.busy,
                          static_cast<int>(task.job->id.bank), static_cast<int>(task.job->id.expert));
  }
  return report;
}

Clock::duration ComputeStage::execute(const Task& task, std::size_t worker) {
  const Job& job = *task.job;
  const auto rows_of = [&](Matrix matrix) {
    const std::size_t first = task.first_part * tile_rows;
    return kernels::RowRange{first, std::min(task.parts * tile_rows, experts_.shape.rows(matrix) - first)};
  };
  switch (task.phase) {
    case Phase::check:
      check_record(experts_, cache_, *job.slot);
      break;
    case Phase::up:
      math_.up(job, cache_.record(*job.slot).data(), rows_of(up_matrix), worker);
      break;
    case Phase::pack:
      math_.pack(job);
      break;
    case Phase::down:
      return math_.down(job, cache_.record(*job.slot).data(), rows_of(down_matrix), worker);
    default:
      math_.merge(job);
  }
  return {};
}

void ComputeStage::retire(const Task& task, const Report& report, kernels::Arithmetic arithmetic) {
  Job& job = *task.job;
  monitor_.stage(stage_of(task.phase)).busy_s += seconds(report.busy - report.decoding);
  monitor_.stage(Stage::decode).busy_s += seconds(report.decoding);

  if (task.phase == Phase::computed) {
    merging_ = false;
    ++progress_.merged;
  } else if (report.error && task.phase == Phase::check) {
    job.claimed_parts = 0;
    fetch_.reject(job, report.error);
  } else if (report.error) {
    return progress_.fail(report.error);
  } else {
    job.finished_parts += task.parts;
    if (job.finished_parts < parts_in(task.phase)) return;
    if (task.phase == Phase::check) job.slot->state = Slot::State::checked;
    job.phase = phase_after(task.phase, arithmetic);
    job.claimed_parts = job.finished_parts = 0;
    if (job.phase != Phase::computed) return;
    fetch_.release(job);
    monitor_.note_queue(Stage::matvec, progress_.started - ++computed_);
  }
  monitor_.merge_held.set(computed_ > progress_.merged && progress_.jobs[progress_.merged].phase != Phase::computed);
  fetch_.advance();
}

}  // namespace waste::pipeline
