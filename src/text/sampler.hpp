#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "waste/tokenizer.hpp"

namespace waste::text {

/// As in GenerateOptions.
struct SamplerOptions {
  float temperature = 0;
  std::size_t top_k = 0;
  float top_p = 1;
  std::optional<std::uint64_t> seed;
};

/// Draws tokens from logits: temperature, then top-k, then the shortest prefix whose renormalised mass reaches top-p.
/// Equal logits rank by lowest id, and NaN ranks last. A seed and the same logits give the same tokens on every
/// platform. Allocates in the first call only.
class Sampler {
 public:
  /// What a sampler that is not greedy allocates for each logit.
  static constexpr std::size_t bytes_per_logit = sizeof(float) + sizeof(std::uint64_t);

  /// Throws ErrorCode::invalid_argument for an option out of range.
  explicit Sampler(const SamplerOptions& options);

  /// `logits` must not be empty.
  Token sample(std::span<const float> logits);

 private:
  void weigh(std::span<const float> logits, float largest);
  void truncate(std::span<const float> logits);
  std::size_t nucleus_size();
  std::uint64_t mass_of(std::size_t first_rank, std::size_t end_rank) const;
  Token draw();

  SamplerOptions options_;
  std::mt19937_64 random_;
  std::vector<float> weights_;        ///< by id
  std::vector<std::uint64_t> ranks_;  ///< keys that order the candidates
};

}  // namespace waste::text
