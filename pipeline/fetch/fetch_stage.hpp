#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <span>

#include "pipeline/cache/expert_cache.hpp"
#include "pipeline/fetch/dispatcher.hpp"
#include "pipeline/predict/predict_stage.hpp"
#include "pipeline/routing.hpp"

namespace waste::pipeline {

/// How far the current layer has come. Jobs enter the ready queue, and leave the merge queue, in order.
struct LayerProgress {
  std::span<Job> jobs;
  std::size_t admitted = 0;  ///< have had a place in the ready queue
  std::size_t started = 0;   ///< have left it for the merge queue, in any order
  std::size_t merged = 0;
  bool may_read = true;  ///< false in the computing turns of a serial pipeline
  std::exception_ptr failure;

  std::span<Job> window() const { return jobs.subspan(merged, admitted - merged); }
  /// For a job in the window: whether it has its record and room for its results, and work left.
  bool runnable(const Job& job) const {
    return job.phase >= Job::Phase::check && job.phase < Job::Phase::computed && job.after_merged <= merged;
  }
  void fail(const std::exception_ptr& error) {
    if (!failure) failure = error;
  }
};

/// The read of an expert into the slot that it has been assigned.
Request record_request(const Experts& experts, const ExpertCache& cache, const Slot& slot);
/// Updates that slot when the read is over.
void settle_record(const Experts& experts, ExpertCache& cache, Slot& slot, const Outcome& outcome);
/// Throws if the slot's record is not sound.
void check_record(const Experts& experts, const ExpertCache& cache, const Slot& slot);

/// Finds slots for the current layer's experts and for hints, and has them read. Every call needs the monitor locked.
class FetchStage final : public Feed {
 public:
  FetchStage(const Experts& experts, ExpertCache& cache, Routing& routing, LayerProgress& progress,
             PredictStage& predict, Dispatcher& dispatcher);

  void begin_step(std::size_t tokens, kernels::Arithmetic arithmetic);
  /// Starts on the jobs that `routing` has planned for the layer, and lets go of hints that they prove wrong.
  void begin_layer(const Layer& layer);
  void end_layer();
  /// Forgets the layer and every hint. Reads in flight keep their slots until they end.
  void abandon();

  /// Fills the queues and starts reads. Call after any change.
  void advance();
  /// The places in the fetch queue that demands leave for hints.
  std::size_t hint_room() const { return options_.fetch_queue - queued_demands_; }
  /// Frees a job's slot for reuse.
  void release(Job& job);
  /// Discards a record that failed its check, and has it read again unless every copy has had its chance.
  void reject(Job& job, const std::exception_ptr& error);

 private:
  std::optional<Request> next(Urgency urgency) noexcept override;
  void finished(const Request& request, const Outcome& outcome) noexcept override;

  void claim_cached(Job& job, const Layer& layer);
  void release_hints(std::size_t end_bank);
  void admit();
  void note_queues();
  Job* first_unread();
  void mark_unread(Job& job);
  void set_early(Job& job, bool early);
  bool stuck_on(const Job& job) const;
  Slot* slot_for_demand(const Job& job);
  bool may_speculate() const;
  std::size_t most_hints_in_flight() const;
  Slot* choose_slot(Slot::Hold strongest, bool last_resort = false);
  Request read_into(Slot& slot, ExpertId id, Slot::Hold hold);
  std::optional<Request> read_job(Job& job, Slot* slot);
  std::optional<Request> next_hint();

  const Experts& experts_;
  ExpertCache& cache_;
  Routing& routing_;
  LayerProgress& progress_;
  PredictStage& predict_;
  Dispatcher& dispatcher_;
  Monitor& monitor_;
  const PipelineOptions& options_;

  bool for_prompt_ = false;
  std::size_t next_bank_ = 0;
  std::size_t unread_from_ = 0;  ///< no earlier job is unread
  std::size_t queued_demands_ = 0;
  std::size_t early_jobs_ = 0;
  std::size_t hinted_slots_ = 0;
};

}  // namespace waste::pipeline
