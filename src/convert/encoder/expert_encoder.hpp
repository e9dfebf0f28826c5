#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "convert/encoder/distortion.hpp"
#include "kernels/experts/expert_format.hpp"
#include "kernels/isa.hpp"
#include "kernels/rows.hpp"

namespace waste::encoder {

struct Metric;

enum class Recipe {
  beam,    ///< refitted codebooks, beam search and unbiased row scales
  greedy,  ///< WASTE's: k-means a stage at a time, the nearest entry, rows scaled by their largest value
};

/// Residual vector quantisation of expert matrices, for the vq and nibble encodings. Make one for a whole model.
/// Thread-safe; the work runs on the calling thread's oneTBB arena. The bytes that come out depend on the arguments
/// alone: never on the threads, and on the instruction set only with a metric. A weight that is not finite, or too
/// large for an f16 scale, throws.
class ExpertEncoder {
 public:
  /// Throws unless the format has vectors of 8, at most 16 stages, and 16, 32, 64, 128 or 256 entries.
  explicit ExpertEncoder(const kernels::ExpertFormat& format, Recipe recipe = Recipe::beam,
                         kernels::Isa isa = kernels::supported_isas().back());
  ~ExpertEncoder();

  /// How many weights fit() can make use of.
  std::size_t sample_weights() const;

  /// One matrix kind's codebooks, format.codebook_values() values that f16 holds exactly. `sample` is whole rows as
  /// the checkpoint has them, drawn evenly from a layer's experts; any number from one up will do.
  std::vector<float> fit(kernels::ConstRows sample) const;

  /// Fills the format's code_bytes() and scale_bytes() for one matrix. With a `metric` of its inputs, it keeps
  /// the products near by error feedback, where otherwise it keeps the weights near, and it searches harder the greater
  /// the matrix's `importance`, of which the mean should be about 1.
  Distortion encode(std::span<const float> codebooks, kernels::ConstRows weights, std::span<std::byte> codes,
                    std::span<std::byte> scales, const Metric* metric = nullptr, double importance = 1) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace waste::encoder
