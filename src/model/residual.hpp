#pragma once

#include <cstddef>
#include <string>

#include "model/compute.hpp"
#include "model/weights.hpp"

namespace waste::model {

/// What each row carries from layer to layer.
struct ResidualStream {
  Rows sum;
  Rows finished;  ///< Attention Residuals: the sums of earlier blocks of layers, side by side
};

/// The way from the residual stream into one block: an optional mix with the finished sums, then a norm.
class Inlet {
 public:
  static constexpr std::size_t most_finished = 128;

  Inlet(const Vector& norm, float epsilon) : norm_(&norm), epsilon_(epsilon) {}

  /// Makes the input a softmax-weighted mix of the first `finished` sums and the running one. With `starts_block`
  /// the running sum is then finished, and a new one starts from zero.
  Inlet& mixing(const std::string& name, Weights& weights, std::size_t finished, bool starts_block = false);

  void read(Compute& compute, const ResidualStream& stream, Rows x) const;

 private:
  void mix(const kernels::FloatKernels& floats, std::span<float> sum, std::span<float> finished,
           std::span<float> x) const;

  const Vector* norm_;
  float epsilon_;
  const Vector* score_norm_ = nullptr;
  const Vector* score_ = nullptr;
  std::size_t finished_ = 0;
  bool starts_block_ = false;
};

}  // namespace waste::model
