#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "pipeline/compute/expert_math.hpp"
#include "pipeline/compute/merge_stage.hpp"
#include "pipeline/fetch/fetch_stage.hpp"

namespace waste::pipeline {

/// Runs the decode, matvec and merge stages. Every worker takes whatever is ready, oldest job first, so the slowest
/// read holds up only its own expert. A worker that has work never waits for the lock.
class ComputeStage {
 public:
  ComputeStage(const Experts& experts, ExpertCache& cache, LayerProgress& progress, FetchStage& fetch, ExpertMath& math,
               Dispatcher& dispatcher, Executor& executor);

  /// Returns when the layer is merged, and throws if it fails. The monitor must not be locked.
  void run(const Layer& layer);

 private:
  /// Some parts of a job's phase, or its check.
  struct Task {
    Job* job;
    Job::Phase phase;
    bool is_check = false;
    std::uint32_t first_part = 0;
    std::uint32_t parts = 1;
  };

  /// One worker's share of a layer.
  struct alignas(64) Shift {
    std::size_t worker = 0;
    bool owes_advance = false;  ///< it has made room that the fetch stage waits for
    std::array<Clock::duration, stage_names.size()> busy{};
    Clock::duration idle{};
  };

  void work(const Layer& layer, Shift& shift, bool polls);
  void poll(CancelCheck cancelled);
  void fail_with_current_exception();
  void advance_fetch(Shift& shift);
  void take_turns();
  void idle(Shift& shift, std::uint64_t announcements);
  void account(Shift& shift, Stage stage, const char* name, Clock::time_point start, const Job* job = nullptr);

  bool back_pages(Shift& shift);
  bool merge(Shift& shift);
  bool compute(const Layer& layer, Shift& shift);
  std::optional<Task> claim();
  std::optional<Task> take_share(Job& job, std::size_t runnable_jobs);
  void note_start(Job& job, Shift& shift);
  Clock::duration execute(const Task& task, std::size_t worker);
  void retire(const Task& task, kernels::Arithmetic arithmetic, Shift& shift);
  void note_merge_queue();

  const Experts& experts_;
  ExpertCache& cache_;
  LayerProgress& progress_;
  FetchStage& fetch_;
  ExpertMath& math_;
  Dispatcher& dispatcher_;
  Monitor& monitor_;
  Executor& executor_;
  MergeStage merge_;

  std::vector<Shift> shifts_;
  std::atomic<std::size_t> awake_ = 0;  ///< workers
};

}  // namespace waste::pipeline
