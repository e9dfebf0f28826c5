#pragma once

#include <cstddef>
#include <exception>
#include <optional>

#include "pipeline/compute/expert_math.hpp"
#include "pipeline/fetch/fetch_stage.hpp"

namespace waste::pipeline {

/// Runs the decode, matvec and merge stages. Every worker takes whatever is ready, oldest job first, so the slowest
/// read holds up only its own expert.
class ComputeStage {
 public:
  ComputeStage(const Experts& experts, ExpertCache& cache, LayerProgress& progress, FetchStage& fetch, ExpertMath& math,
               Dispatcher& dispatcher, Executor& executor);

  /// Returns when the layer is merged, and throws if it fails. The monitor must not be locked.
  void run(const Layer& layer);

 private:
  /// Some parts of a job's phase; for a computed job, its merge. A part of a product is a tile of rows.
  struct Task {
    Job* job;
    Job::Phase phase;
    std::size_t first_part = 0;
    std::size_t parts = 1;
  };

  struct Report {
    Clock::duration busy{};
    Clock::duration decoding{};  ///< the part of it spent on tables
    std::exception_ptr error;
  };

  void work(const Layer& layer, std::size_t worker);
  void poll(CancelCheck cancelled);
  void idle(Monitor::Lock& lock);
  std::size_t parts_in(Job::Phase phase) const;
  std::optional<Task> claim();
  std::optional<Task> claim_in_turns();
  Task take_share(Job& job, std::size_t runnable_jobs);
  Report perform(const Task& task, std::size_t worker) noexcept;
  Clock::duration execute(const Task& task, std::size_t worker);
  void retire(const Task& task, const Report& report, kernels::Arithmetic arithmetic);

  const Experts& experts_;
  ExpertCache& cache_;
  LayerProgress& progress_;
  FetchStage& fetch_;
  ExpertMath& math_;
  Dispatcher& dispatcher_;
  Monitor& monitor_;
  Executor& executor_;

  std::size_t running_ = 0;   ///< tasks
  std::size_t computed_ = 0;  ///< jobs
  bool merging_ = false;
};

}  // namespace waste::pipeline
