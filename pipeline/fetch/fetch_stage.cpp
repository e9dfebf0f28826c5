#include "pipeline/fetch/fetch_stage.hpp"

#include <algorithm>

namespace waste::pipeline {

Request record_request(const Experts& experts, const ExpertCache& cache, const Slot& slot) {
  const std::size_t bytes = experts.shape.record_bytes;
  const Bank& bank = experts.banks[slot.id.bank];
  return {.copies = &bank.copies,
          .offset = slot.id.expert * (bank.stride_bytes > 0 ? bank.stride_bytes : bytes),
          .buffer = cache.record(slot),
          .needed_bytes = bytes,
          .tag = cache.index(slot),
          .expert = slot.id};
}

void settle_record(const Experts& experts, ExpertCache& cache, Slot& slot, const Outcome& outcome) {
  if (!outcome.ok()) return cache.discard(slot);
  slot.state = experts.check ? Slot::State::unchecked : Slot::State::checked;
  slot.drive = static_cast<std::uint8_t>(outcome.drive);
}

void check_record(const Experts& experts, const ExpertCache& cache, const Slot& slot) {
  experts.check(slot.id, cache.record(slot), *experts.banks[slot.id.bank].copies[slot.drive]);
}

namespace {

Job::Phase phase_with(const Slot& slot) {
  if (slot.state == Slot::State::loading) return Job::Phase::reading;
  return slot.state == Slot::State::unchecked ? Job::Phase::check : Job::Phase::up;
}

}  // namespace

FetchStage::FetchStage(const Experts& experts, ExpertCache& cache, Routing& routing, LayerProgress& progress,
                       PredictStage& predict, Dispatcher& dispatcher)
    : experts_(experts),
      cache_(cache),
      routing_(routing),
      progress_(progress),
      predict_(predict),
      dispatcher_(dispatcher),
      monitor_(dispatcher.monitor()),
      options_(dispatcher.options()) {}

void FetchStage::begin_step(std::size_t tokens, kernels::Arithmetic arithmetic) {
  release_hints(experts_.banks.size());
  next_bank_ = 0;
  for_prompt_ = arithmetic == kernels::Arithmetic::matmul;
  predict_.begin_step(tokens, arithmetic);
}

void FetchStage::begin_layer(const Layer& layer) {
  if (layer.bank < next_bank_) begin_step(0, layer.arithmetic);
  next_bank_ = layer.bank + 1;
  for_prompt_ = layer.arithmetic == kernels::Arithmetic::matmul;
  progress_ = {.jobs = routing_.jobs()};
  if (!for_prompt_) cache_.usage().age(layer.bank);
  for (Job& job : progress_.jobs) claim_cached(job, layer);
  release_hints(next_bank_);
  predict_.begin_layer(layer, routing_);
}

void FetchStage::claim_cached(Job& job, const Layer& layer) {
  if (for_prompt_) {
    cache_.usage().note_prompt(job.id, job.tokens.size(), layer.input.count);
  } else {
    cache_.usage().note_generated(job.id, job.tokens.size());
  }
  job.slot = cache_.find(job.id);
  if (job.slot == nullptr) {
    ++monitor_.stats.experts_missed;
    return;
  }
  const bool hinted = job.slot->hold == Slot::Hold::hinted;
  ++(hinted ? monitor_.stats.experts_prefetched : monitor_.stats.experts_hit);
  if (hinted) --hinted_slots_;
  set_early(job, hinted);
  job.slot->hold = Slot::Hold::needed;
  job.phase = phase_with(*job.slot);
  if (!for_prompt_) cache_.adopt_for_generation(*job.slot);
}

void FetchStage::release_hints(std::size_t end_bank) {
  for (Slot& slot : cache_.resident()) {
    if (slot.hold == Slot::Hold::none || slot.hold == Slot::Hold::needed || slot.id.bank >= end_bank) continue;
    if (slot.hold == Slot::Hold::hinted) {
      --hinted_slots_;
      ++monitor_.stats.prefetch_wasted;
      if (slot.state == Slot::State::loading) dispatcher_.cancel(*this, cache_.index(slot));
    }
    slot.hold = Slot::Hold::none;
  }
}

void FetchStage::end_layer() {
  for (Job& job : progress_.jobs) release(job);
  progress_ = {};
  unread_from_ = queued_demands_ = early_jobs_ = 0;
  predict_.end_layer();
  advance();
}

void FetchStage::abandon() {
  begin_step(0, kernels::Arithmetic::matvec);
  dispatcher_.cancel(*this);
  end_layer();
}

void FetchStage::release(Job& job) {
  if (job.slot != nullptr) job.slot->hold = Slot::Hold::none;
  job.slot = nullptr;
}

void FetchStage::reject(Job& job, const std::exception_ptr& error) {
  job.bad_drives.set(job.slot->drive);
  cache_.discard(*job.slot);
  mark_unread(job);
  if (++job.failed_checks > experts_.banks[job.id.bank].copies.size()) return progress_.fail(error);
  ++monitor_.stats.reads_retried;
}

void FetchStage::advance() {
  admit();
  note_queues();
  dispatcher_.pump();
  note_queues();
}

void FetchStage::admit() {
  while (progress_.admitted < progress_.jobs.size() && progress_.admitted - progress_.started < options_.ready_queue) {
    Job& job = progress_.jobs[progress_.admitted];
    if (job.phase == Job::Phase::unread) {
      if (hint_room() == 0) break;
      job.queued = true;
      ++queued_demands_;
    }
    set_early(job, false);
    ++progress_.admitted;
  }
  predict_.trim(hint_room());
}

void FetchStage::note_queues() {
  monitor_.note_queue(Stage::predict, predict_.queued());
  monitor_.note_queue(Stage::fetch, queued_demands_ + predict_.queued());
  monitor_.note_queue(Stage::decode, progress_.admitted - progress_.started);
  monitor_.note_queue(Stage::merge, progress_.started - progress_.merged);
  monitor_.demand_held.set(first_unread() != nullptr && dispatcher_.in_flight(*this) == 0);
}

Job* FetchStage::first_unread() {
  const auto jobs = progress_.jobs;
  while (unread_from_ < jobs.size() && jobs[unread_from_].phase != Job::Phase::unread) ++unread_from_;
  return unread_from_ < jobs.size() ? &jobs[unread_from_] : nullptr;
}

void FetchStage::mark_unread(Job& job) {
  job.phase = Job::Phase::unread;
  job.slot = nullptr;
  set_early(job, false);
  unread_from_ = std::min(unread_from_, static_cast<std::size_t>(&job - progress_.jobs.data()));
}

void FetchStage::set_early(Job& job, bool early) {
  if (job.early != early) early ? ++early_jobs_ : --early_jobs_;
  job.early = early;
}

std::optional<Request> FetchStage::next(Urgency urgency) noexcept {
  if (!progress_.may_read || progress_.failure) return std::nullopt;
  if (urgency == Urgency::demand) {
    admit();
    note_queues();
  }
  Job* job = first_unread();
  if (job == nullptr) return urgency == Urgency::hint ? next_hint() : std::nullopt;
  if (job < progress_.jobs.data() + progress_.admitted) {
    return urgency == Urgency::demand ? read_job(*job, slot_for_demand(*job)) : std::nullopt;
  }
  // A batch has more experts than the ready queue has places. When prefetching, the rest go on into the cache.
  if (urgency != Urgency::ahead || !for_prompt_ || !may_speculate()) return std::nullopt;
  const auto request = read_job(*job, choose_slot(Slot::Hold::none));
  set_early(*job, request.has_value());
  return request;
}

Slot* FetchStage::choose_slot(Slot::Hold strongest, bool last_resort) {
  return cache_.choose({strongest, for_prompt_, predict_.sweeping(), last_resort, true});
}

bool FetchStage::stuck_on(const Job& job) const {
  return &job == &progress_.jobs[progress_.merged] && dispatcher_.in_flight(*this) == 0 &&
         std::ranges::none_of(progress_.window(), [this](const Job& other) { return progress_.runnable(other); });
}

Slot* FetchStage::slot_for_demand(const Job& job) {
  if (Slot* slot = choose_slot(Slot::Hold::predicted)) return slot;
  if (!stuck_on(job)) return nullptr;
  if (Slot* slot = choose_slot(Slot::Hold::hinted, true)) return slot;
  // Every slot holds a later job that cannot start before this one is merged. The last gives way.
  Job& last = *std::find_if(progress_.jobs.rbegin(), progress_.jobs.rend(), [](const Job& each) { return each.slot; });
  Slot* slot = last.slot;
  mark_unread(last);
  return slot;
}

// Reads made early always leave slots for a token's demands. For a batch, half a bank covers the trunk's share of a
// layer's time; more would only push out what generation needs, or touch fresh memory.
bool FetchStage::may_speculate() const {
  if (options_.serial || options_.prefetch_distance == 0) return false;
  const std::size_t early = hinted_slots_ + early_jobs_;
  if (cache_.holds_everything()) return true;
  if (!for_prompt_) return early + experts_.shape.top_k < cache_.limit();
  return early + std::min(experts_.shape.top_k, cache_.prompt_room() / 2) < cache_.prompt_room() &&
         2 * early / options_.prefetch_distance < experts_.shape.largest_bank();
}

// A demand waits behind the hints in flight. A sweeping batch will want nearly all of them anyway.
std::size_t FetchStage::most_hints_in_flight() const {
  constexpr std::size_t hinted_bytes = std::size_t{6} << 20;
  if (predict_.sweeping()) return options_.io_depth;
  // However large the records, one read at a time leaves the drive idle between them.
  const std::size_t most = std::max<std::size_t>(hinted_bytes / ExpertCache::slot_bytes(experts_.shape), 2);
  return std::max<std::size_t>(std::min(most, options_.io_depth - 1), 1);
}

Request FetchStage::read_into(Slot& slot, ExpertId id, Slot::Hold hold) {
  if (slot.hold == Slot::Hold::hinted) {
    --hinted_slots_;
    ++monitor_.stats.prefetch_wasted;
  }
  cache_.assign(slot, id, for_prompt_, dispatcher_.service_s(experts_.shape.record_bytes));
  slot.hold = hold;
  return record_request(experts_, cache_, slot);
}

std::optional<Request> FetchStage::read_job(Job& job, Slot* slot) {
  if (slot == nullptr) return std::nullopt;
  if (job.queued) --queued_demands_;
  job.queued = false;
  job.phase = Job::Phase::reading;
  job.slot = slot;
  Request request = read_into(*slot, job.id, Slot::Hold::needed);
  request.avoid = job.bad_drives;
  return request;
}

std::optional<Request> FetchStage::next_hint() {
  if (!may_speculate() || dispatcher_.in_flight(Urgency::hint) >= most_hints_in_flight()) return std::nullopt;
  const auto id = predict_.best_hint();
  Slot* slot = id ? choose_slot(Slot::Hold::none) : nullptr;
  if (slot == nullptr) return std::nullopt;
  ++hinted_slots_;
  return read_into(*slot, *id, Slot::Hold::hinted);
}

void FetchStage::finished(const Request& request, const Outcome& outcome) noexcept {
  Slot& slot = cache_.resident()[request.tag];
  Job* job = slot.hold == Slot::Hold::needed ? routing_.find(slot.id) : nullptr;
  if (!outcome.ok() && slot.hold == Slot::Hold::hinted) {
    // Its demand, if one comes, will try again and report the error.
    --hinted_slots_;
    predict_.trim(0);
  }
  settle_record(experts_, cache_, slot, outcome);
  if (job == nullptr) return;
  if (outcome.ok()) {
    job->phase = phase_with(slot);
    return;
  }
  mark_unread(*job);
  if (!outcome.cancelled()) progress_.fail(read_failure(request, outcome));
}

}  // namespace waste::pipeline
