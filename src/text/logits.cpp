#include "text/logits.hpp"

#include <algorithm>
#include <cmath>

namespace waste::text {

double log_partition(std::span<const float> logits) {
  const float largest = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

std::vector<Token> best_tokens(std::span<const float> logits, std::size_t count) {
  const auto better = [&](Token a, Token b) { return logits[a] != logits[b] ? logits[a] > logits[b] : a < b; };
  std::vector<Token> best;  // a heap with the worst on top
  for (std::size_t id = 0; id < logits.size() && count > 0; ++id) {
    if (best.size() == count) {
      if (!better(static_cast<Token>(id), best.front())) continue;
      std::ranges::pop_heap(best, better);
      best.pop_back();
    }
    best.push_back(static_cast<Token>(id));
    std::ranges::push_heap(best, better);
  }
  std::ranges::sort_heap(best, better);
  return best;
}

}  // namespace waste::text
