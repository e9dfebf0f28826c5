#pragma once

#include <thread>
#include <vector>

#include "pipeline/executor/thread_team.hpp"

namespace waste::test {

/// The product's parallel regions on plain threads, which ThreadSanitizer can follow. Any number of them.
class ThreadExecutor final : public pipeline::ThreadTeam {
 public:
  explicit ThreadExecutor(std::size_t threads) : ThreadTeam(threads) {}

 private:
  void fork_join(pipeline::FunctionRef<void()> lead, pipeline::FunctionRef<void(std::size_t)> help) override {
    std::vector<std::thread> helpers;
    for (std::size_t worker = 1; worker < workers(); ++worker) helpers.emplace_back(help, worker);
    lead();
    for (std::thread& helper : helpers) helper.join();
  }
};

}  // namespace waste::test
