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

// What was read across the head is for the next generation step, and stays for it.
void FetchStage::begin_step(std::size_t tokens, kernels::Arithmetic arithmetic, std::size_t first_bank) {
  const bool for_prompt = arithmetic == kernels::Arithmetic::matmul;
  const bool goes_on =
      tokens > 0 && for_prompt == for_prompt_ && (next_bank_ < experts_.banks.size() ? next_bank_ : 0) == first_bank;
  if (!goes_on) drop_holds([](const Slot&) { return true; });
  next_bank_ = first_bank;
  for_prompt_ = for_prompt;
  predict_.begin_step(tokens, arithmetic, first_bank, goes_on);
}

void FetchStage::begin_layer(const Layer& layer) {
  const bool for_prompt = layer.arithmetic == kernels::Arithmetic::matmul;
  if (layer.bank < next_bank_ || for_prompt != for_prompt_) begin_step(layer.input.count, layer.arithmetic, layer.bank);
  next_bank_ = layer.bank + 1;
  progress_.begin(routing_.jobs());
  if (!for_prompt_) cache_.usage().age(layer.bank);
  for (Job& job : progress_.jobs) claim_cached(job, layer);
  drop_holds([this](const Slot& slot) { return slot.id.bank < next_bank_; });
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
  set_early(job, hinted);
  cache_.hold(*job.slot, Slot::Hold::needed);
  if (!for_prompt_) cache_.adopt_for_generation(*job.slot);
  if (job.slot->state != Slot::State::loading) return open(job);
  progress_.open(job, Job::Phase::reading);
  dispatcher_.hasten(*this, cache_.index(*job.slot));
}

void FetchStage::open(Job& job) { progress_.open(job, Job::Phase::up, job.slot->state == Slot::State::unchecked); }

void FetchStage::drop_holds(FunctionRef<bool(const Slot&)> stale) {
  cache_.drop_holds([&](const Slot& slot) {
    if (!stale(slot)) return false;
    if (slot.hold == Slot::Hold::hinted) ++monitor_.stats.prefetch_wasted;
    if (slot.state == Slot::State::loading) dispatcher_.cancel(*this, cache_.index(slot));
    return true;
  });
}

void FetchStage::drop_doubted_hints(std::size_t bank) {
  drop_holds([&](const Slot& slot) {
    return slot.id.bank == bank && slot.state == Slot::State::loading && predict_.doubts(slot.id);
  });
}

void FetchStage::end_layer() {
  for (Job& job : progress_.jobs) release(job);
  progress_.begin({});
  unread_from_ = held_from_ = queued_demands_ = early_jobs_ = 0;
  lacks_slot_ = false;
  advance();
}

void FetchStage::abandon() {
  begin_step(0, kernels::Arithmetic::matvec, 0);
  dispatcher_.cancel(*this);
  end_layer();
}

void FetchStage::release(Job& job) {
  if (job.slot == nullptr) return;
  if (job.phase() > Job::Phase::up) job.slot->state = Slot::State::checked;
  cache_.hold(*job.slot, Slot::Hold::none);
  job.slot = nullptr;
}

void FetchStage::release_computed() {
  const std::size_t merged = progress_.merged;
  for (Job& job : progress_.jobs.subspan(held_from_, progress_.admitted - held_from_)) {
    if (job.slot != nullptr && job.phase() == Job::Phase::computed) release(job);
  }
  held_from_ = merged;
}

void FetchStage::reject(Job& job, const std::exception_ptr& error) {
  job.bad_drives.set(job.slot->drive);
  cache_.discard(*job.slot);
  mark_unread(job);
  if (++job.failed_checks > experts_.banks[job.id.bank].copies.size()) return progress_.fail(error);
  ++monitor_.stats.reads_retried;
  advance();
}

void FetchStage::advance() {
  admit();
  note_queues();
  dispatcher_.pump();
  note_queues();
}

void FetchStage::admit() {
  const std::size_t before = progress_.admitted;
  // From here on workers report what they do; what they did before is seen below.
  if (before < progress_.jobs.size()) progress_.fetch_waits = true;
  const std::size_t end =
      std::min(progress_.jobs.size(), progress_.started + std::min(options_.ready_queue, progress_.jobs.size()));
  std::size_t admitted = before;
  for (; admitted < end; ++admitted) {
    Job& job = progress_.jobs[admitted];
    if (job.phase() == Job::Phase::unread) {
      if (hint_room() == 0) break;
      job.queued = true;
      ++queued_demands_;
    }
    set_early(job, false);
  }
  predict_.trim(hint_room());
  if (admitted == before) return;
  monitor_.note_queue(Stage::decode, admitted - progress_.started);
  progress_.admitted = admitted;
  monitor_.announce();
}

// A demand that only lacks a lane needs nothing from the workers: a completion will start it.
void FetchStage::note_queues() {
  monitor_.note_queue(Stage::predict, predict_.queued());
  monitor_.note_queue(Stage::fetch, queued());
  monitor_.demand_held.set(first_unread() != nullptr && dispatcher_.in_flight(*this) == 0);
  progress_.fetch_waits = lacks_slot_ || progress_.admitted < progress_.jobs.size();
}

Job* FetchStage::first_unread() {
  const auto jobs = progress_.jobs;
  while (unread_from_ < jobs.size() && jobs[unread_from_].phase() != Job::Phase::unread) ++unread_from_;
  return unread_from_ < jobs.size() ? &jobs[unread_from_] : nullptr;
}

void FetchStage::mark_unread(Job& job) {
  progress_.open(job, Job::Phase::unread);
  job.slot = nullptr;
  set_early(job, false);
  unread_from_ = std::min(unread_from_, static_cast<std::size_t>(&job - progress_.jobs.data()));
}

void FetchStage::set_early(Job& job, bool early) {
  if (job.early != early) early ? ++early_jobs_ : --early_jobs_;
  job.early = early;
}

std::optional<Request> FetchStage::next(Urgency urgency) noexcept {
  if (!progress_.may_read || progress_.failure()) return std::nullopt;
  if (urgency == Urgency::demand) {
    lacks_slot_ = false;
    admit();
    note_queues();
  }
  Job* job = first_unread();
  if (job == nullptr) {
    // A sweeping batch will want nearly all that is hinted.
    return urgency == (predict_.sweeping() ? Urgency::ahead : Urgency::hint) ? next_hint() : std::nullopt;
  }
  if (job < progress_.jobs.data() + progress_.admitted) {
    return urgency == Urgency::demand ? read_job(*job, slot_for_demand(*job)) : std::nullopt;
  }
  // A batch has more experts than the ready queue has places. When prefetching, the rest go on into the cache.
  if (urgency != Urgency::ahead || !for_prompt_ || !may_speculate()) return std::nullopt;
  const auto request = read_job(*job, choose_slot(job->id, Slot::Hold::none));
  set_early(*job, request.has_value());
  return request;
}

Slot* FetchStage::choose_slot(ExpertId id, Slot::Hold strongest) {
  Eviction eviction{strongest};
  if (for_prompt_) eviction.spared_score = cache_.usage().score(id);
  release_computed();
  if (Slot* slot = cache_.choose(eviction)) return slot;
  // Once more, for a job that was computed before its worker could know to report it.
  progress_.fetch_waits = lacks_slot_ = true;
  release_computed();
  return cache_.choose(eviction);
}

bool FetchStage::stuck_on(const Job& job) const {
  return &job == &progress_.jobs[progress_.merged] && dispatcher_.in_flight(*this) == 0 && !progress_.can_proceed();
}

Slot* FetchStage::slot_for_demand(const Job& job) {
  if (Slot* slot = choose_slot(job.id, Slot::Hold::predicted)) return slot;
  if (!stuck_on(job)) return nullptr;
  release_computed();
  if (Slot* slot = cache_.choose({Slot::Hold::hinted})) return slot;
  // Every slot holds a later job that cannot start before this one is merged. The last gives way.
  Job& last = *std::find_if(progress_.jobs.rbegin(), progress_.jobs.rend(), [](const Job& each) { return each.slot; });
  Slot* slot = last.slot;
  mark_unread(last);
  return slot;
}

// Reads made early always leave slots for a token's demands. For a batch, half a bank covers the trunk's share of a
// layer's time; more would only push out what generation needs.
bool FetchStage::may_speculate() const {
  if (options_.serial || options_.prefetch_distance == 0) return false;
  const std::size_t early = cache_.hinted() + early_jobs_;
  if (cache_.holds_everything()) return true;
  if (!for_prompt_) return early + experts_.shape.top_k < cache_.limit();
  return early + std::min(experts_.shape.top_k, cache_.prompt_room() / 2) < cache_.prompt_room() &&
         (cache_.free_slots() > 0 || 2 * early / options_.prefetch_distance < experts_.shape.largest_bank());
}

Request FetchStage::read_into(Slot& slot, ExpertId id, Slot::Hold hold) {
  if (slot.hold == Slot::Hold::hinted) ++monitor_.stats.prefetch_wasted;
  cache_.assign(slot, id, !for_prompt_);
  cache_.hold(slot, hold);
  return record_request(experts_, cache_, slot);
}

std::optional<Request> FetchStage::read_job(Job& job, Slot* slot) {
  if (slot == nullptr) return std::nullopt;
  if (job.queued) --queued_demands_;
  job.queued = false;
  job.slot = slot;
  progress_.open(job, Job::Phase::reading);
  Request request = read_into(*slot, job.id, Slot::Hold::needed);
  request.avoid = job.bad_drives;
  return request;
}

std::optional<Request> FetchStage::next_hint() {
  const auto id = may_speculate() ? predict_.best_hint() : std::nullopt;
  Slot* slot = id ? choose_slot(*id, Slot::Hold::none) : nullptr;
  if (slot == nullptr) return std::nullopt;
  return read_into(*slot, *id, Slot::Hold::hinted);
}

void FetchStage::finished(const Request& request, const Outcome& outcome) noexcept {
  Slot& slot = cache_.resident()[request.tag];
  Job* job = slot.hold == Slot::Hold::needed ? routing_.find(slot.id) : nullptr;
  // Its demand, if one comes, will try again and report the error.
  if (!outcome.ok() && slot.hold == Slot::Hold::hinted) predict_.trim(0);
  settle_record(experts_, cache_, slot, outcome);
  if (job == nullptr) return;
  if (outcome.ok()) return open(*job);
  mark_unread(*job);
  if (!outcome.cancelled()) progress_.fail(read_failure(request, outcome));
}

}  // namespace waste::pipeline
