#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "waste/tokenizer.hpp"

namespace waste::text {

/// The logarithm of the softmax's denominator: a token's log-probability is its logit less this.
double log_partition(std::span<const float> logits);

/// Best first, and the lowest id on a tie.
std::vector<Token> best_tokens(std::span<const float> logits, std::size_t count);

}  // namespace waste::text
