#include "text/logits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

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

bool apply_mask(std::span<const std::uint32_t> allowed, std::span<float> logits) {
  constexpr float barred = -std::numeric_limits<float>::infinity();
  constexpr float least = -1e30F;
  bool allows_any = false;
  for (std::size_t first = 0; first < logits.size(); first += 32) {
    const std::span<float> word = logits.subspan(first, std::min<std::size_t>(32, logits.size() - first));
    const std::uint32_t bits = allowed[first / 32] & (~0U >> (32 - word.size()));
    allows_any = allows_any || bits != 0;
    if (bits == 0) {
      std::ranges::fill(word, barred);
      continue;
    }
    for (std::size_t bit = 0; bit < word.size(); ++bit) {
      word[bit] = (bits >> bit & 1) == 0 ? barred : word[bit] > least ? word[bit] : least;
    }
  }
  return allows_any;
}

}  // namespace waste::text
