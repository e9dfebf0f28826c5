#include "pipeline/compute/merge_stage.hpp"

#include <algorithm>

namespace waste::pipeline {
namespace {

/// One stripe for each worker, in whole KiB: a narrower one takes longer to claim than to sum.
std::size_t stripe_width(std::size_t width, std::size_t workers) {
  return round_up(std::max<std::size_t>(width / workers, 1), 256);
}

}  // namespace

MergeStage::MergeStage(const Shape& shape, LayerProgress& progress, const ExpertMath& math, std::size_t workers)
    : progress_(progress),
      math_(math),
      width_(shape.width),
      stripe_width_(stripe_width(width_, workers)),
      stripes_(round_up(width_, stripe_width_) / stripe_width_) {}

void MergeStage::begin_layer() {
  for (Stripe& stripe : stripes_) stripe.next_job = 0;
}

bool MergeStage::is_computed(std::size_t job) const {
  return job < progress_.jobs.size() && progress_.jobs[job].phase() == Job::Phase::computed;
}

// A worker starts at a stripe of its own, whose part of the output then stays in its cache.
std::optional<std::size_t> MergeStage::claim(std::size_t worker) {
  for (std::size_t tried = 0; tried < stripes_.size(); ++tried) {
    const std::size_t index = (worker + tried) % stripes_.size();
    Stripe& stripe = stripes_[index];
    if (!stripe.claimed && is_computed(stripe.next_job) && !stripe.claimed.exchange(true)) return index;
  }
  return std::nullopt;
}

bool MergeStage::merge(std::size_t stripe) {
  const std::size_t first = stripe * stripe_width_;
  std::size_t job = stripes_[stripe].next_job;
  for (; is_computed(job); ++job) math_.merge(progress_.jobs[job], {first, std::min(stripe_width_, width_ - first)});
  stripes_[stripe].next_job = job;
  stripes_[stripe].claimed = false;

  for (const Stripe& other : stripes_) job = std::min<std::size_t>(job, other.next_job);
  for (std::size_t merged = progress_.merged; merged < job;) {
    if (progress_.merged.compare_exchange_weak(merged, job)) return true;
  }
  return false;
}

}  // namespace waste::pipeline
