#include "pipeline/routing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

namespace waste::pipeline {

std::size_t Routing::bytes(const Shape& shape, std::size_t most_tokens) {
  return shape.largest_bank() * (sizeof(Job) + sizeof(std::uint32_t)) +
         most_tokens * shape.top_k * (sizeof(std::uint32_t) + sizeof(float));
}

Routing::Routing(const Shape& shape, std::size_t most_tokens)
    : shape_(shape), room_(shape.largest_bank()), cursors_(shape.largest_bank()) {
  tokens_.reserve(most_tokens * shape.top_k);
  weights_.reserve(most_tokens * shape.top_k);
}

void Routing::count_tokens(const Layer& layer) {
  const std::size_t experts = shape_.bank_experts[layer.bank];
  std::ranges::fill(cursors_, 0);
  for (std::size_t token = 0; token < layer.input.count; ++token) {
    const auto ids = layer.ids.subspan(token * shape_.top_k, shape_.top_k);
    for (auto id = ids.begin(); id != ids.end(); ++id) {
      if (*id >= experts) {
        throw std::invalid_argument(
            fmt::format("token {} is routed to expert {}, but bank {} has {}", token, *id, layer.bank, experts));
      }
      if (std::find(ids.begin(), id, *id) != id) {
        throw std::invalid_argument(fmt::format("token {} is routed to expert {} twice", token, *id));
      }
      ++cursors_[*id];
    }
  }
}

void Routing::plan(const Layer& layer, std::size_t merge_queue, std::size_t ring_rows) {
  jobs_ = {};
  count_tokens(layer);
  tokens_.resize(layer.ids.size());
  weights_.resize(layer.ids.size());
  std::uint32_t first = 0;
  for (std::uint32_t expert = 0; expert < cursors_.size(); ++expert) {
    const std::uint32_t count = std::exchange(cursors_[expert], first);
    if (count == 0) continue;
    jobs_ = std::span(room_).first(jobs_.size() + 1);
    std::destroy_at(&jobs_.back());
    Job& job = *std::construct_at(&jobs_.back());
    job.id = {static_cast<std::uint32_t>(layer.bank), expert};
    job.tokens = {&tokens_[first], count};
    job.weights = {&weights_[first], count};
    first += count;
  }
  for (std::size_t route = 0; route < layer.ids.size(); ++route) {
    const std::uint32_t at = cursors_[layer.ids[route]]++;
    tokens_[at] = static_cast<std::uint32_t>(route / shape_.top_k);
    weights_[at] = layer.weights[route];
  }
  place(merge_queue, ring_rows);
}

// Rows are first numbered as if the ring were unrolled; a job waits for those more than a lap behind its end.
void Routing::place(std::size_t merge_queue, std::size_t ring_rows) {
  std::size_t end_row = 0;
  std::size_t oldest = 0;
  for (std::size_t index = 0; index < jobs_.size(); ++index) {
    Job& job = jobs_[index];
    const bool wraps = end_row % ring_rows + job.tokens.size() > ring_rows;
    job.first_row = wraps ? round_up(end_row, ring_rows) : end_row;
    end_row = job.first_row + job.tokens.size();
    while (index - oldest >= merge_queue || jobs_[oldest].first_row + ring_rows < end_row) ++oldest;
    job.after_merged = oldest;
  }
  for (Job& job : jobs_) job.first_row %= ring_rows;
}

Job* Routing::find(ExpertId id) {
  const auto job = std::ranges::lower_bound(jobs_, id.expert, {}, [](const Job& each) { return each.id.expert; });
  return job != jobs_.end() && job->id == id ? &*job : nullptr;
}

}  // namespace waste::pipeline
