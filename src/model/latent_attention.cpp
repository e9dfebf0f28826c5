#include "model/latent_attention.hpp"

#include <algorithm>
#include <cmath>

namespace waste::model {

LatentAttention::LatentAttention(const LatentAttentionShape& shape, const std::string& scope, Weights& weights,
                                 StateShape& state)
    : shape_(shape),
      query_width_(shape.key_width + shape.shared_width),
      entry_width_(shape.latent_width + shape.shared_width),
      cache_(state.claim_caches(1, entry_width_)),
      query_(shape.query_rank > 0 ? weights.matrix(scope + "q_a_proj.weight", shape.query_rank, shape.hidden)
                                  : weights.matrix(scope + "q_proj.weight", shape.heads * query_width_, shape.hidden)),
      entry_(weights.matrix(scope + "kv_a_proj_with_mqa.weight", entry_width_, shape.hidden)),
      query_up_(shape.query_rank > 0
                    ? &weights.matrix(scope + "q_b_proj.weight", shape.heads * query_width_, shape.query_rank)
                    : nullptr),
      gate_(shape.gated ? &weights.matrix(scope + "g_proj.weight", shape.heads * shape.value_width, shape.hidden)
                        : nullptr),
      keys_and_values_(weights.matrix(scope + "kv_b_proj.weight", shape.heads * (shape.key_width + shape.value_width),
                                      shape.latent_width, Matrix::Access::by_head)),
      out_(weights.matrix(scope + "o_proj.weight", shape.hidden, shape.heads * shape.value_width)),
      query_norm_(shape.query_rank > 0 ? &weights.norm(scope + "q_a_layernorm.weight", shape.query_rank) : nullptr),
      latent_norm_(weights.norm(scope + "kv_a_layernorm.weight", shape.latent_width)),
      buffers_{
          {shape.query_rank, shape.heads * query_width_, entry_width_, shape.gated ? out_.cols() : 0, out_.cols()}},
      tile_buffers_{{entry_width_, shape.latent_width}} {}

void LatentAttention::forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const {
  const auto [low_query, q, entry, gate, mixed] = scratch.take(buffers_);
  Compute& compute = step.compute;
  const kernels::FloatKernels& floats = compute.floats();

  compute.multiply(x, {{query_, query_up_ != nullptr ? low_query : q}, {entry_, entry}});
  compute.for_each_row(step.rows(), [&](std::size_t row) {
    const std::span<float> latent = entry[row].first(shape_.latent_width);
    floats.rms_norm(latent, latent_norm_, shape_.epsilon, latent);
    step.positions[row].state->store(cache_, step.positions[row].index, 0, entry[row]);
    if (query_norm_ != nullptr) floats.rms_norm(low_query[row], *query_norm_, shape_.epsilon, low_query[row]);
  });
  if (query_up_ != nullptr) compute.multiply(low_query, {{*query_up_, q}});

  for_each_attention_tile(step, 1, shape_.heads, [&](const AttentionTile& tile) { attend(step, tile, q, mixed); });

  if (gate_ != nullptr) {
    compute.multiply(x, {{*gate_, gate}});
    compute.for_each_row(step.rows(), [&](std::size_t row) { floats.sigmoid_gate(gate[row], mixed[row]); });
  }
  compute.multiply(mixed, {{out_, y}});
}

void LatentAttention::attend(const Step& step, const AttentionTile& tile, Rows q, Rows mixed) const {
  Compute& compute = step.compute;
  const auto [absorbed, latents] = compute.tile_scratch(tile.worker).take(tile_buffers_);
  const auto first_row = [&](std::size_t i) { return (tile.first_head + i) * (shape_.key_width + shape_.value_width); };

  for (std::size_t i = 0; i < tile.heads; ++i) {
    const Rows from = tile.in_step(q, i, query_width_);
    const Rows to = tile.in_tile(absorbed, i);
    compute.multiply_transposed_on(tile.worker, keys_and_values_.stored.slice(first_row(i), shape_.key_width),
                                   from.columns(0, shape_.key_width), to.columns(0, shape_.latent_width));
    for (std::size_t row = 0; row < tile.tokens; ++row) {
      std::ranges::copy(from[row].last(shape_.shared_width), to[row].last(shape_.shared_width).begin());
    }
  }
  attend_causally(step, tile, cache_, 0, 1 / std::sqrt(static_cast<float>(query_width_)), absorbed, latents);
  for (std::size_t i = 0; i < tile.heads; ++i) {
    compute.multiply_on(tile.worker, keys_and_values_.stored.slice(first_row(i) + shape_.key_width, shape_.value_width),
                        tile.in_tile(latents, i), tile.in_step(mixed, i, shape_.value_width));
  }
}

}  // namespace waste::model
