#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <vector>

#include "io/system.hpp"
#include "pipeline/executor/crew.hpp"

namespace waste::pipeline {
namespace {

class TbbExecutor final : public Crew {
 public:
  TbbExecutor(std::size_t threads, std::span<const int> cpus)
      : Crew(threads), cpus_(cpus.begin(), cpus.end()), arena_(static_cast<int>(threads)) {}

 private:
  void muster(FunctionRef<void()> lead, FunctionRef<void(std::size_t)> help) override {
    arena_.execute([&] {
      tbb::task_group helpers;
      for (std::size_t worker = 1; worker < workers(); ++worker) {
        helpers.run([this, help, worker] { pinned(worker, [&] { help(worker); }); });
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
