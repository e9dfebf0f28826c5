#pragma once

#include <cstddef>
#include <exception>
#include <optional>

#include "pipeline/cache/expert_cache.hpp"
#include "pipeline/fetch/dispatcher.hpp"
#include "pipeline/layer_progress.hpp"
#include "pipeline/predict/predict_stage.hpp"
#include "pipeline/routing.hpp"

namespace waste::pipeline {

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

  void begin_step(std::size_t tokens, kernels::Arithmetic arithmetic, std::size_t first_bank);
  /// Starts on the jobs that `routing` has planned for the layer, and lets go of hints that they prove wrong.
  void begin_layer(const Layer& layer);
  void end_layer();
  /// Stops the reads for a bank that the latest guess about it has thought better of.
  void drop_doubted_hints(std::size_t bank);
  /// Forgets the layer and every hint. Reads in flight keep their slots until they end.
  void abandon();

  /// Fills the queues and starts reads. Call after any change.
  void advance();
  /// The places in the fetch queue that demands leave for hints.
  std::size_t hint_room() const { return options_.fetch_queue - queued_demands_; }
  /// The hints that are queued, and the demands.
  std::size_t queued() const { return queued_demands_ + predict_.queued(); }
  /// Discards a record that failed its check, and has it read again unless every copy has had its chance.
  void reject(Job& job, const std::exception_ptr& error);

 private:
  std::optional<Request> next(Urgency urgency) noexcept override;
  void finished(const Request& request, const Outcome& outcome) noexcept override;

  void claim_cached(Job& job, const Layer& layer);
  void drop_holds(FunctionRef<bool(const Slot&)> stale);
  void release(Job& job);
  void release_computed();
  void open(Job& job);
  void admit();
  void note_queues();
  Job* first_unread();
  void mark_unread(Job& job);
  void set_early(Job& job, bool early);
  bool stuck_on(const Job& job) const;
  Slot* slot_for_demand(const Job& job);
  bool may_speculate() const;
  Slot* choose_slot(ExpertId id, Slot::Hold strongest);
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
  std::size_t held_from_ = 0;  ///< no earlier job has a slot
  bool lacks_slot_ = false;
};

}  // namespace waste::pipeline
