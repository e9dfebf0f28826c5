#pragma once
// Codebooks, [stage][entry][vec_dim], for a sample of normalised vectors. Their values are always exact in f16.

#include <cstddef>
#include <span>
#include <vector>

#include "convert/encoder/search.hpp"
#include "kernels/experts/expert_format.hpp"
#include "kernels/isa.hpp"

namespace waste::encoder {

/// A start for books of 16 entries on Gaussian vectors: each stage is both directions of eight perpendicular axes, and
/// shorter than the last. Refined, they have 2% less squared error than grown ones.
std::vector<float> crosses(std::size_t stages);

/// Runs on the calling thread's oneTBB arena; the results do not depend on the threads.
class Fitter {
 public:
  /// `vectors` is not empty, and outlives the fitter.
  Fitter(const kernels::ExpertFormat& format, kernels::Isa isa, std::span<const float> vectors);

  /// WASTE's way: each stage by k-means, on what the nearest entries of the stages before leave over.
  std::vector<float> fit_greedily();

  /// Adds a stage at a time by k-means on what a beam search leaves over, refining all stages after each.
  std::vector<float> grow(std::size_t beam);

  /// Improves all the stages together, by rounds of encoding the sample and refitting the entries by least squares.
  void refine(std::span<float> codebooks, std::size_t beam, std::size_t rounds);

 private:
  void encode(std::span<const float> codebooks, std::size_t beam, std::span<const float> vectors);
  void recentre(std::span<float> codebooks, std::size_t stage);
  void add_stage(std::vector<float>& codebooks);

  kernels::ExpertFormat format_;
  kernels::Isa isa_;
  std::span<const float> vectors_;
  std::vector<std::uint8_t> indices_;
  std::vector<float> residuals_;
};

}  // namespace waste::encoder
