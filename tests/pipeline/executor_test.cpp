#include <atomic>
#include <stdexcept>

#include "io/system.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/skip.hpp"
#include "tests/pipeline/rig.hpp"

namespace waste::pipeline {
namespace {

void check_regions(Executor& executor) {
  std::vector<int> calls(40);
  std::vector<int> by_worker(executor.workers());
  const auto count = [&](std::size_t index, std::size_t worker) {
    ++calls[index];
    ++by_worker.at(worker);
  };
  executor.parallel_for(calls.size(), count);
  const auto caller = std::this_thread::get_id();
  executor.run([&] {
    CHECK(std::this_thread::get_id() == caller);
    for (std::size_t region = 0; region < 41 * 20; ++region) executor.parallel_for(region % 41, count);
  });
  for (std::size_t index = 0; index < calls.size(); ++index)
    CHECK(calls[index] == static_cast<int>(1 + 20 * (40 - index)));

  const auto throwing = [](std::size_t index, std::size_t) {
    if (index % 3 == 2) throw std::runtime_error("from a task");
  };
  CHECK_THROWS_WITH(executor.parallel_for(30, throwing), "from a task");

  // Ends only if every worker takes a task.
  std::atomic<std::size_t> arrived = 0;
  executor.parallel_for(executor.workers(), [&](std::size_t, std::size_t) {
    for (++arrived; arrived < executor.workers();) std::this_thread::yield();
  });
}

TEST_CASE("a region calls each task once, on any number of threads") {
  test::ThreadExecutor executor(GENERATE(1U, 2U, 16U));
  check_regions(executor);
}

TEST_CASE("the tasks of a worker that is held up go to the others") {
  test::ThreadExecutor executor(3);
  constexpr std::size_t tasks = 30;
  const std::size_t held = GENERATE(0U, 10U, 25U);
  std::atomic<std::size_t> done = 0;
  executor.parallel_for(tasks, [&](std::size_t index, std::size_t) {
    while (index == held && done < tasks - 1) std::this_thread::yield();
    ++done;
  });
  CHECK(done == tasks);
}

#ifndef WASTE_TEST_WITHOUT_TBB

TEST_CASE("the oneTBB executor gives the same bits", "[tbb]") {
  const NoiseModel model;
  const auto executor = make_tbb_executor(4);
  const StepInput step = model.random_step(4, Arithmetic::matvec, 1);
  CHECK(Rig(model.experts, {.executor = executor.get()}).run(step) == expected_output(model, step));
}

TEST_CASE("a region calls each task once, on oneTBB", "[tbb]") {
  check_regions(*make_tbb_executor(GENERATE(1U, 2U, 64U)));
}

TEST_CASE("threads are pinned only while they compute", "[pinning]") {
  const std::vector<int> allowed = io::allowed_cpus();
  if (allowed.empty()) return test::skip("this system does not pin threads");
  const std::vector<int> one{allowed.back()};
  std::atomic<int> pinned = 0;
  make_tbb_executor(2, one)->parallel_for(2, [&](std::size_t, std::size_t) { pinned += io::allowed_cpus() == one; });
  CHECK(io::allowed_cpus() == allowed);
  CHECK(pinned == 2);
}

#endif

}  // namespace
}  // namespace waste::pipeline
