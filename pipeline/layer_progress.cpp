#include "pipeline/layer_progress.hpp"

#include <algorithm>

#include "kernels/experts/expert_codec.hpp"

namespace waste::pipeline {
namespace {

std::uint32_t row_tiles(std::size_t rows) {
  constexpr std::size_t tile = kernels::ExpertCodec::row_tile;
  return static_cast<std::uint32_t>((rows + tile - 1) / tile);
}

}  // namespace

LayerProgress::LayerProgress(const Shape& shape)
    : up_parts_(row_tiles(shape.rows(up_matrix))), down_parts_(row_tiles(shape.rows(down_matrix))) {}

void LayerProgress::begin(std::span<Job> layer_jobs) {
  jobs = layer_jobs;
  admitted = merged = started = computed = 0;
  may_read = true;
  fetch_waits = failed_ = false;
  failure_ = nullptr;
}

std::uint32_t LayerProgress::parts_in(Job::Phase phase) const {
  if (phase == Job::Phase::up) return up_parts_;
  if (phase == Job::Phase::down) return down_parts_;
  return phase == Job::Phase::pack ? 1 : 0;
}

void LayerProgress::open(Job& job, Job::Phase phase, bool with_check) const {
  const std::uint32_t parts = parts_in(phase) + (with_check ? 1 : 0);
  job.unfinished_parts = parts;
  job.state = {phase, parts};
}

std::span<Job> LayerProgress::window() const {
  const std::size_t first = merged;  // before `admitted`, which is then no less
  return jobs.subspan(first, admitted - first);
}

bool LayerProgress::runnable(const Job& job) const {
  const Job::Phase phase = job.phase();
  return phase >= Job::Phase::up && phase < Job::Phase::computed && job.after_merged <= merged;
}

// A job that stops being runnable while this looks is computed, and is seen by the test of the head.
bool LayerProgress::can_proceed() const {
  const std::size_t head = merged;
  return std::ranges::any_of(window(), [this](const Job& job) { return runnable(job); }) || head == jobs.size() ||
         jobs[head].phase() == Job::Phase::computed;
}

void LayerProgress::fail(const std::exception_ptr& error) {
  if (!failure_) failure_ = error;
  failed_ = true;
}

}  // namespace waste::pipeline
