#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "io/system.hpp"
#include "io/threads.hpp"
#include "pipeline/executor/thread_team.hpp"

namespace waste::pipeline {
namespace {

class TbbExecutor final : public ThreadTeam {
 public:
  TbbExecutor(std::size_t threads, std::span<const int> cpus)
      : ThreadTeam(threads), cpus_(cpus.begin(), cpus.end()), arena_(static_cast<int>(threads)) {
    io::require_threads(threads - 1);
    start_workers();
  }

 private:
  /// oneTBB starts its threads when first it needs them, by when the room for them may have gone. It may also be busy
  /// with the host's work, so the wait is short.
  void start_workers() {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
    std::atomic<std::size_t> arrived = 0;
    const auto await_all = [&] {
      ++arrived;
      while (arrived < workers() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    };
    fork_join(await_all, [&](std::size_t) { await_all(); });
  }

  void fork_join(FunctionRef<void()> lead, FunctionRef<void(std::size_t)> help) override {
    arena_.execute([&] {
      tbb::task_group helpers;
      try {
        for (std::size_t worker = 1; worker < workers(); ++worker) {
          helpers.run([this, help, worker] { pinned(worker, [&] { help(worker); }); });
        }
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): those started wait for lead(), and will do
      }
      pinned(0, lead);
      helpers.wait();
    });
  }

  // The threads belong to the process, so each gets its affinity back.
  void pinned(std::size_t worker, FunctionRef<void()> body) const {
    const io::ThreadPin pin(cpus_.empty() ? -1 : cpus_[worker % cpus_.size()]);
    body();
  }

  std::vector<int> cpus_;
  tbb::task_arena arena_;
};

}  // namespace

std::unique_ptr<Executor> make_tbb_executor(std::size_t threads, std::span<const int> cpus) {
  // A larger arena would get no more threads, and oneTBB would print a warning.
  const std::size_t allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return std::make_unique<TbbExecutor>(std::clamp<std::size_t>(threads, 1, allowed), cpus);
}

}  // namespace waste::pipeline
