#include "pipeline/executor/traced_executor.hpp"

#include <utility>

namespace waste::pipeline {
namespace {

class TracedExecutor final : public Executor {
 public:
  TracedExecutor(std::shared_ptr<Executor> inner, Tracer& tracer) : inner_(std::move(inner)), tracer_(tracer) {}

  std::size_t workers() const override { return inner_->workers(); }
  void run(FunctionRef<void()> body) override { inner_->run(body); }
  void parallel_for(std::size_t tasks, FunctionRef<void(std::size_t, std::size_t)> task) override {
    const auto start = Clock::now();
    inner_->parallel_for(tasks, task);
    if (tasks > 1) tracer_.span("parallel", {Track::Kind::worker}, start, Clock::now());
  }

 private:
  std::shared_ptr<Executor> inner_;
  Tracer& tracer_;
};

}  // namespace

std::shared_ptr<Executor> trace_regions(std::shared_ptr<Executor> executor, Tracer& tracer) {
  return std::make_shared<TracedExecutor>(std::move(executor), tracer);
}

}  // namespace waste::pipeline
