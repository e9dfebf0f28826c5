#pragma once

#include <string>

#include "model/attention_tiles.hpp"
#include "model/step.hpp"
#include "model/weights.hpp"

namespace waste::model {

struct LatentAttentionShape {
  std::size_t hidden = 0;
  std::size_t heads = 0;
  std::size_t key_width = 0;     ///< the part of a head's key that comes from the latent
  std::size_t shared_width = 0;  ///< the part that all heads share
  std::size_t value_width = 0;
  std::size_t latent_width = 0;
  std::size_t query_rank = 0;  ///< 0: queries are projected directly
  bool gated = false;
  float epsilon = 0;
};

/// Multi-head latent attention, without rotation. Only the latent and the shared key are cached: the key projection
/// is absorbed into the query, and the value projection follows the weighted sum.
class LatentAttention final : public Block {
 public:
  LatentAttention(const LatentAttentionShape& shape, const std::string& scope, Weights& weights, StateShape& state);

  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }
  std::size_t tile_floats_per_row() const override { return tile_buffers_.floats_per_row(); }
  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override;

 private:
  void attend(const Step& step, const AttentionTile& tile, Rows q, Rows mixed) const;

  LatentAttentionShape shape_;
  std::size_t query_width_;
  std::size_t entry_width_;
  std::size_t cache_;
  const Matrix &query_, &entry_;
  const Matrix *query_up_, *gate_;
  const Matrix &keys_and_values_, &out_;
  const Vector* query_norm_;
  const Vector& latent_norm_;
  Buffers<5> buffers_;
  Buffers<2> tile_buffers_;
};

}  // namespace waste::model
