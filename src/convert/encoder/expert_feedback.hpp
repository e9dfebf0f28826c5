#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "convert/encoder/distortion.hpp"
#include "convert/encoder/metric.hpp"
#include "convert/encoder/search.hpp"
#include "kernels/experts/expert_format.hpp"

namespace waste::encoder {

/// Residual vector quantisation of one matrix's rows with error feedback. Borrows its arguments, and is thread-safe.
class FeedbackSearch {
 public:
  FeedbackSearch(const kernels::ExpertFormat& format, std::span<const float> codebooks, const Metric& metric,
                 std::size_t beam, kernels::Isa isa);

  /// Fills `indices`, [row][vector][stage], and each row's scale and distortion, on the calling thread.
  void encode(kernels::ConstRows weights, std::span<std::uint8_t> indices, std::span<float> scales,
              std::span<Distortion> distortions) const;

 private:
  float divisor_for(std::span<const float> row) const;
  double gain_for(std::span<const float> row, std::span<const float> chosen) const;

  const kernels::ExpertFormat& format_;
  std::span<const float> codebooks_;
  const Metric& metric_;
  std::size_t beam_;
  kernels::Isa isa_;
  std::vector<SearchBooks> books_;    ///< for each vector of a row, the codebooks as the metric sees them there
  std::vector<float> input_squares_;  ///< for each column; empty if rotation has made them alike
};

}  // namespace waste::encoder
