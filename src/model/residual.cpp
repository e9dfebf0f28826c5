#include "model/residual.hpp"

#include <algorithm>
#include <array>

namespace waste::model {

Inlet& Inlet::mixing(const std::string& name, Weights& weights, std::size_t finished, bool starts_block) {
  score_norm_ = &weights.norm(name + "_norm.weight", norm_->size);
  score_ = &weights.vector({name + "_proj.weight", {1, norm_->size}});
  finished_ = finished;
  starts_block_ = starts_block;
  return *this;
}

void Inlet::read(Compute& compute, const ResidualStream& stream, Rows x) const {
  compute.for_each_row(x.count, [&](std::size_t row) {
    if (score_ != nullptr) mix(compute.floats(), stream.sum[row], stream.finished[row], x[row]);
    compute.floats().rms_norm(score_ != nullptr ? x[row] : stream.sum[row], *norm_, epsilon_, x[row]);
  });
}

void Inlet::mix(const kernels::FloatKernels& floats, std::span<float> sum, std::span<float> finished,
                std::span<float> x) const {
  const auto member = [&](std::size_t i) { return i < finished_ ? finished.subspan(i * x.size(), x.size()) : sum; };
  std::array<float, most_finished + 1> shares{};
  for (std::size_t i = 0; i <= finished_; ++i) {
    floats.rms_norm(member(i), *score_norm_, epsilon_, x);
    shares[i] = floats.dot(*score_, x);
  }
  floats.softmax(std::span(shares).first(finished_ + 1));
  floats.scale(shares[0], member(0), x);
  for (std::size_t i = 1; i <= finished_; ++i) floats.add_scaled(shares[i], member(i), x);

  if (starts_block_) {
    std::ranges::copy(sum, finished.subspan(finished_ * x.size()).begin());
    std::ranges::fill(sum, 0.0F);
  }
}

}  // namespace waste::model
