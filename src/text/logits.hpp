#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "waste/tokenizer.hpp"

namespace waste::text {

/// The logarithm of the softmax's denominator: a token's log-probability is its logit less this.
double log_partition(std::span<const float> logits);

/// Best first, and the lowest id on a tie.
std::vector<Token> best_tokens(std::span<const float> logits, std::size_t count);

/// Gives minus infinity to each token whose bit is clear, and a logit above that to the others, whatever they had.
/// False if no bit is set.
bool apply_mask(std::span<const std::uint32_t> allowed, std::span<float> logits);

}  // namespace waste::text
