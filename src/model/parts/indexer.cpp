#include "model/parts/indexer.hpp"

#include <algorithm>

#include "model/scope.hpp"

namespace waste::model {
namespace {

Choice choice_of(const Indexer& spec) {
  if (spec.chooses == Indexer::Chooses::positions) return {.kept = spec.kept, .block = spec.keys.group};
  if (spec.chooses == Indexer::Chooses::entries) return {.kept = spec.kept, .period = spec.keys.group};
  return {.kept = spec.kept, .block = spec.block, .own_blocks = spec.own_blocks, .lists = spec.heads};
}

}  // namespace

BoundIndexer::BoundIndexer(const Indexer& spec, const Scope& attention)
    : spec_(spec), choice_(choice_of(spec)), rotary_(spec.keys.rotary) {
  attention.carry_choice(choice_.lists * choice_.list_words());
  if (spec.is_shared) return;
  const Scope scope = attention.in(spec.scope);
  const std::size_t rows = (spec.heads + (spec.keys.projection.empty() ? 1 : 0)) * spec.keys.width;
  query_ = &scope.matrix(spec.query, rows, spec.query_rank != 0 ? spec.query_rank : scope.hidden());
  if (!spec.weights.empty()) {
    weights_ = &scope.matrix(spec.weights, spec.heads, scope.hidden(), Matrix::Access::whole, TensorRole::router);
  }
  if (!spec.query_norm.empty()) query_norm_ = scope.norm(spec.query_norm, spec.keys.width, spec.keys.norm);
  keys_.emplace(spec.keys, scope);
  buffers_ = {{rows, spec.heads}};
}

std::size_t BoundIndexer::scratch_floats_per_row() const {
  return keys_ ? buffers_.floats_per_row() + keys_->scratch_floats_per_row() : 0;
}

std::size_t BoundIndexer::tile_floats_per_row() const {
  return keys_ ? std::max(choice_.tile_floats_per_row(), keys_->tile_floats_per_row()) : 0;
}

Reading BoundIndexer::reading(std::size_t position) const {
  if (!keys_ || choice_.keeps_all(position)) return {};
  const std::size_t values = (position + 1) / spec_.keys.group * spec_.keys.width;
  return {spec_.heads * values, values};
}

void BoundIndexer::choose(const Step& step, Scratch scratch, ConstRows x, ConstRows low_queries) const {
  if (!keys_) return;
  const std::array<Rows, 2> buffers = scratch.take(buffers_);
  const std::size_t width = spec_.keys.width;
  const Rows queries = buffers[0].columns(0, spec_.heads * width);
  const Rows weights = buffers[1];
  Compute& compute = step.compute;
  const kernels::FloatKernels& floats = compute.floats();
  compute.multiply(spec_.query_rank != 0 ? low_queries : x, {{*query_, buffers[0]}});
  if (weights_ != nullptr) compute.multiply(x, {{*weights_, weights}});
  keys_->store(step, scratch, x, buffers[0].columns(queries.width, buffers[0].width - queries.width));

  compute.for_each_row(step.rows(), [&](std::size_t row) {
    const std::size_t position = step.positions[row].index;
    if (choice_.keeps_all(position)) return;
    if (weights_ == nullptr) std::ranges::fill(weights[row], 1.0F);
    for (std::size_t first = 0; query_norm_.weight != nullptr && first < queries.width; first += width) {
      query_norm_(floats, queries[row].subspan(first, width), queries[row].subspan(first, width));
    }
    rotary_.rotate(position, {{queries[row].subspan(spec_.keys.first_rotated), width}});
  });

  // The models also scale all of a row's scores, which changes no choice.
  const std::size_t block = spec_.chooses == Indexer::Chooses::blocks ? spec_.block : 1;
  choice_.choose(compute, step.positions, [&](std::size_t row, std::size_t first, Rows scores, std::size_t worker) {
    const ConstRows heads{queries[row].data(), spec_.heads, width, width};
    const kernels::KeysAndValues keys =
        step.positions[row].state->view(keys_->cache(), first * block, (first + scores.width) * block, 0);
    if (spec_.chooses == Indexer::Chooses::blocks) {
      floats.score_blocks(heads, keys, scores, compute.kernel_scratch(worker));
    } else {
      floats.score_keys(heads, weights[row], keys, scores[0], compute.kernel_scratch(worker));
    }
  });
}

void BoundIndexer::settle(State& state) const {
  if (keys_) keys_->settle(state);
}

}  // namespace waste::model
