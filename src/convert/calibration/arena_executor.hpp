#pragma once

#include <stop_token>
#include <utility>

#include "convert/workers.hpp"
#include "pipeline/executor/executor.hpp"

namespace waste::convert {

/// Lends the converter's workers to the engine's parts. For use inside with_workers(). Unlike the engine's own it may
/// be called from several tasks at once, if what it runs starts no parallel work.
class ArenaExecutor final : public pipeline::Executor {
 public:
  explicit ArenaExecutor(std::stop_token stop) : stop_(std::move(stop)) {}

  std::size_t workers() const override { return worker_count(); }
  void run(pipeline::FunctionRef<void()> body) override { body(); }
  void parallel_for(std::size_t tasks, pipeline::FunctionRef<void(std::size_t, std::size_t)> task) override {
    for_each_task(tasks, stop_, [&](std::size_t index) { task(index, worker_index()); });
  }

 private:
  std::stop_token stop_;
};

}  // namespace waste::convert
