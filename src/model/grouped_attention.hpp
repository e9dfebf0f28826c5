#pragma once

#include <string>
#include <vector>

#include "model/step.hpp"
#include "model/weights.hpp"

namespace waste::model {

struct GroupedAttentionShape {
  enum class Norm { none, per_head, across_heads };

  std::size_t hidden = 0;
  std::size_t heads = 0;
  std::size_t key_heads = 0;
  std::size_t head_width = 0;
  Norm query_key_norm = Norm::none;
  float clip = 0;  ///< bounds queries, keys and values; 0 does not
  float rope_theta = 0;
  float score_scale = 0;
  float epsilon = 0;
};

/// Grouped-query attention with rotary positions, which pair value i of a head with value i + width / 2.
class GroupedAttention final : public Block {
 public:
  GroupedAttention(const GroupedAttentionShape& shape, const std::string& scope, Weights& weights, StateShape& state);

  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }
  std::size_t tile_floats_per_row() const override { return tile_buffers_.floats_per_row(); }
  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override;

 private:
  void normalise(const kernels::FloatKernels& floats, const Vector* norm, std::span<float> heads) const;
  void rotate(std::size_t position, std::span<float> queries, std::span<float> keys) const;

  GroupedAttentionShape shape_;
  std::size_t first_cache_;  ///< one per key head, each entry a key and then a value
  const Matrix &q_, &k_, &v_, &out_;
  const Vector* q_norm_ = nullptr;
  const Vector* k_norm_ = nullptr;
  std::vector<float> frequencies_;
  Buffers<3> buffers_;
  Buffers<2> tile_buffers_;
};

}  // namespace waste::model
