#include "model/grouped_attention.hpp"

#include <algorithm>
#include <cmath>

#include "model/attention_tiles.hpp"

namespace waste::model {

GroupedAttention::GroupedAttention(const GroupedAttentionShape& shape, const std::string& scope, Weights& weights,
                                   StateShape& state)
    : shape_(shape),
      first_cache_(state.claim_caches(shape.key_heads, 2 * shape.head_width)),
      q_(weights.matrix(scope + "q_proj.weight", shape.heads * shape.head_width, shape.hidden)),
      k_(weights.matrix(scope + "k_proj.weight", shape.key_heads * shape.head_width, shape.hidden)),
      v_(weights.matrix(scope + "v_proj.weight", k_.rows(), shape.hidden)),
      out_(weights.matrix(scope + "o_proj.weight", shape.hidden, q_.rows())),
      buffers_{{q_.rows(), k_.rows(), v_.rows()}},
      tile_buffers_{{shape.head_width, shape.head_width}} {
  if (shape.query_key_norm != GroupedAttentionShape::Norm::none) {
    const bool per_head = shape.query_key_norm == GroupedAttentionShape::Norm::per_head;
    q_norm_ = &weights.norm(scope + "q_norm.weight", per_head ? shape.head_width : q_.rows());
    k_norm_ = &weights.norm(scope + "k_norm.weight", per_head ? shape.head_width : k_.rows());
  }
  for (std::size_t i = 0; i < shape.head_width; i += 2) {
    frequencies_.push_back(1 /
                           std::pow(shape.rope_theta, static_cast<float>(i) / static_cast<float>(shape.head_width)));
  }
}

void GroupedAttention::forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const {
  const auto [q, k, v] = scratch.take(buffers_);
  Compute& compute = step.compute;
  const std::size_t width = shape_.head_width;

  compute.multiply(x, {{q_, q}, {k_, k}, {v_, v}});
  compute.for_each_row(step.rows(), [&](std::size_t row) {
    normalise(compute.floats(), q_norm_, q[row]);
    normalise(compute.floats(), k_norm_, k[row]);
    normalise(compute.floats(), nullptr, v[row]);
    const Position& position = step.positions[row];
    rotate(position.index, q[row], k[row]);
    for (std::size_t head = 0; head < shape_.key_heads; ++head) {
      position.state->store(first_cache_ + head, position.index, 0, k[row].subspan(head * width, width));
      position.state->store(first_cache_ + head, position.index, width, v[row].subspan(head * width, width));
    }
  });

  const auto copy = [](ConstRows from, Rows to) {
    for (std::size_t row = 0; row < from.count; ++row) std::ranges::copy(from[row], to[row].begin());
  };
  // Each head's result takes the place of its query.
  for_each_attention_tile(step, shape_.key_heads, shape_.heads / shape_.key_heads, [&](const AttentionTile& tile) {
    const auto [queries, mixed] = compute.tile_scratch(tile.worker).take(tile_buffers_);
    for (std::size_t i = 0; i < tile.heads; ++i) copy(tile.in_step(q, i, width), tile.in_tile(queries, i));
    attend_causally(step, tile, first_cache_, width, shape_.score_scale, queries, mixed);
    for (std::size_t i = 0; i < tile.heads; ++i) copy(tile.in_tile(mixed, i), tile.in_step(q, i, width));
  });
  compute.multiply(q, {{out_, y}});
}

void GroupedAttention::normalise(const kernels::FloatKernels& floats, const Vector* norm,
                                 std::span<float> heads) const {
  for (std::size_t first = 0; norm != nullptr && first < heads.size(); first += norm->size) {
    floats.rms_norm(heads.subspan(first, norm->size), *norm, shape_.epsilon, heads.subspan(first, norm->size));
  }
  if (shape_.clip > 0) {
    for (float& value : heads) value = std::clamp(value, -shape_.clip, shape_.clip);
  }
}

void GroupedAttention::rotate(std::size_t position, std::span<float> queries, std::span<float> keys) const {
  const std::size_t half = frequencies_.size();
  for (std::size_t i = 0; i < half; ++i) {
    const float angle = static_cast<float>(position) * frequencies_[i];
    const float cos = std::cos(angle);
    const float sin = std::sin(angle);
    for (const std::span<float> heads : {queries, keys}) {
      for (std::size_t at = i; at < heads.size(); at += 2 * half) {
        const float low = heads[at];
        heads[at] = low * cos - heads[at + half] * sin;
        heads[at + half] = low * sin + heads[at + half] * cos;
      }
    }
  }
}

}  // namespace waste::model
