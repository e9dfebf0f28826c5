#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/compute/expert_math.hpp"
#include "pipeline/layer_progress.hpp"

namespace waste::pipeline {

/// Sums the jobs' results into the output. Its columns are cut into stripes, and each stripe takes the jobs in order,
/// so many workers can merge and every sum still has one order. Thread-safe and free of locks, but for begin_layer().
class MergeStage {
 public:
  MergeStage(const Shape& shape, LayerProgress& progress, const ExpertMath& math, std::size_t workers);

  void begin_layer();
  /// A stripe that has a job to merge, for the caller alone until it has called merge().
  std::optional<std::size_t> claim(std::size_t worker);
  /// Takes the stripe as far as the jobs are computed. Returns whether that made LayerProgress::merged grow.
  bool merge(std::size_t stripe);

 private:
  struct alignas(64) Stripe {
    std::atomic<std::size_t> next_job = 0;
    std::atomic<bool> claimed = false;
  };

  bool is_computed(std::size_t job) const;

  LayerProgress& progress_;
  const ExpertMath& math_;
  std::size_t width_;
  std::size_t stripe_width_;
  std::vector<Stripe> stripes_;
};

}  // namespace waste::pipeline
