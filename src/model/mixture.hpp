#pragma once

#include <cstddef>
#include <memory>

#include "model/router.hpp"
#include "model/step.hpp"

namespace waste::model {

/// Where the routed experts work in a narrower space than the hidden state.
struct ExpertLatent {
  const Matrix* down = nullptr;
  const Vector* norm = nullptr;  ///< optional; applied once, to the weighted sum
  const Matrix* up = nullptr;
  float epsilon = 0;
};

/// A mixture-of-experts block. Its routed experts go through the pipeline, and all else runs while they are read.
class Mixture final : public Block {
 public:
  /// `input_norm` is that of the block's inlet, and `shared` may be null. `previous` is the model's last mixture.
  Mixture(Mixture* previous, const Vector& input_norm, const Router& router, std::unique_ptr<Block> shared,
          const ExpertLatent& latent);

  std::size_t scratch_floats_per_row() const override;
  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override;

 private:
  void predict(Compute& compute, std::size_t bank, ConstRows x, Rows guess, Rows scores,
               std::span<std::uint32_t> ids) const;

  std::size_t bank_;
  const Mixture* next_ = nullptr;
  const Vector& input_norm_;
  Router router_;
  std::unique_ptr<Block> shared_;
  ExpertLatent latent_;
  Buffers<3> buffers_;
};

}  // namespace waste::model
