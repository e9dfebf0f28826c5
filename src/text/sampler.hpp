#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "waste/reply.hpp"

namespace waste::text {

/// The settings that `options` come to for a model whose publisher gives `published`. Throws
/// ErrorCode::invalid_argument, with the field, for one out of range.
Sampling resolve_sampling(const GenerateOptions& options, const Sampling& published);

/// Draws tokens from logits: temperature, then top-k, then the shortest prefix whose renormalised mass reaches top-p,
/// then min-p. Equal logits rank by lowest id, and NaN ranks last. A seed and the same logits give the same tokens on
/// every platform. Allocates in the first call only.
class Sampler {
 public:
  /// What drawing a token may allocate for each logit, with the adjusted copy that Penalties makes.
  static constexpr std::size_t bytes_per_logit = 2 * sizeof(float) + sizeof(std::uint64_t);

  /// `settings` come from resolve_sampling(). Their penalties are left to Penalties.
  Sampler(const Sampling& settings, std::optional<std::uint64_t> seed);

  /// `logits` must not be empty.
  Token sample(std::span<const float> logits);
  /// Takes the logits of the last sample() again, and gives `count` more draws from them, in far less time than as many
  /// calls would take. The first that meets a condition is a fair draw from the tokens that do. If greedy, they are the
  /// best tokens in order.
  std::vector<Token> sample_more(std::span<const float> logits, std::size_t count);

 private:
  void weigh(std::span<const float> logits, float largest);
  void weigh_top_k(std::span<const float> logits, float largest);
  std::uint64_t rank_heavy_tokens(std::span<const float> logits);
  void keep_nucleus(std::uint64_t total_mass);
  std::size_t nucleus_size(std::uint64_t lacking);
  std::uint64_t mass_of(std::size_t first_rank, std::size_t end_rank) const;
  void sum_blocks();
  Token draw();

  Sampling options_;
  std::mt19937_64 random_;
  std::vector<float> weights_;        ///< by id
  std::vector<std::uint64_t> ranks_;  ///< keys that order the candidates
  std::vector<std::uint64_t> block_masses_;
  bool was_greedy_ = true;
};

}  // namespace waste::text
