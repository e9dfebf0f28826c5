#pragma once

#include <string>

#include "model/step.hpp"
#include "model/weights.hpp"

namespace waste::model {

struct KdaShape {
  std::size_t hidden = 0;
  std::size_t heads = 0;
  std::size_t head_width = 0;
  std::size_t taps = 0;
  float decay_lower_bound = 0;  ///< negative for the bounded decay; else the decay is a softplus
  bool full_rank_gate = false;
  float epsilon = 0;
};

/// Kimi Delta Attention: linear attention whose state per head is a square matrix.
class Kda final : public Block {
 public:
  Kda(const KdaShape& shape, const std::string& scope, Weights& weights, StateShape& state);

  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }
  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override;

 private:
  /// One head's columns of some consecutive rows. The result replaces `out`.
  struct HeadRows {
    Rows q, k, v, decay, beta, gate, out;
  };
  void advance_head(const kernels::FloatKernels& floats, std::size_t head, float* state, const HeadRows& rows) const;

  KdaShape shape_;
  std::size_t width_;
  std::size_t head_floats_;  ///< a head's matrix, then the history of its three convolutions
  std::size_t state_offset_;
  const Matrix &q_, &k_, &v_, &beta_, &decay_down_, &gate_down_, &decay_up_;
  const Matrix* gate_up_;
  const Matrix& out_;
  const Vector &q_taps_, &k_taps_, &v_taps_, &decay_bias_, &log_rate_, &out_norm_;
  Buffers<9> buffers_;
};

}  // namespace waste::model
