#include "convert/workers.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <vector>

#include "io/system.hpp"
#include "io/threads.hpp"
#include "support/fail.hpp"

namespace waste::convert {

std::size_t count_workers(std::size_t asked, std::size_t processors, std::optional<double> quota) {
  if (asked == 0) asked = quota ? static_cast<std::size_t>(std::ceil(*quota)) : processors;
  return std::clamp<std::size_t>(asked, 1, processors);
}

void with_workers(std::size_t threads, const std::function<void()>& body) {
  const std::size_t allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  const std::size_t workers = count_workers(threads, allowed, io::cpu_quota());
  io::require_threads(workers - 1);
  tbb::task_arena(static_cast<int>(workers)).execute(body);
}

std::size_t worker_count() { return static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()); }
std::size_t worker_index() { return static_cast<std::size_t>(tbb::this_task_arena::current_thread_index()); }

void for_each_task(std::size_t count, const std::stop_token& stop, const std::function<void(std::size_t)>& task) {
  // An exception left to oneTBB would cancel the loops inside the other tasks, which would then go on with half-made
  // results.
  std::vector<std::exception_ptr> errors(count);
  std::atomic<bool> failed = false;
  tbb::parallel_for(std::size_t{0}, count, [&](std::size_t i) {
    if (failed || stop.stop_requested()) return;
    try {
      // Isolated, a worker that waits inside one task starts no other, so the tasks' scratch memory stays bounded.
      tbb::this_task_arena::isolate([&] { task(i); });
    } catch (...) {
      errors[i] = std::current_exception();
      failed = true;
    }
  });
  for (const auto& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  throw_if_stopped(stop);
}

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) fail(ErrorCode::cancelled, "stopped");
}

}  // namespace waste::convert
