#include "families/qwen3/ngram_hash.hpp"

#include <algorithm>

namespace waste::families {
namespace {

/// The SplitMix64 generator.
class SplitMix {
 public:
  explicit SplitMix(std::uint64_t state) : state_(state) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
  }

 private:
  std::uint64_t state_;
};

std::uint64_t prime_from(std::uint64_t least) {
  std::uint64_t number = std::max<std::uint64_t>(least, 2);
  for (std::uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor != 0) continue;
    ++number;
    divisor = 1;
  }
  return number;
}

}  // namespace

NgramHash NgramHash::of(const Settings& settings, std::size_t table) {
  constexpr std::uint64_t seeds_per_table = 10007;
  NgramHash hash{settings.end_token};
  SplitMix random(settings.seed + seeds_per_table * table);
  random.next();
  // Odd, and so small that a product with any token fits in 63 bits.
  const std::uint64_t choices = INT64_MAX / settings.vocab / 2;
  while (hash.multipliers.size() < settings.longest) hash.multipliers.push_back(2 * (random.next() % choices) + 1);

  // The heads of all tables take consecutive primes.
  const std::size_t heads = (settings.longest - 1) * settings.heads_per_length;
  std::uint64_t prime = prime_from(settings.least_head_rows);
  for (std::size_t head = 0; head < (table + 1) * heads; ++head, prime = prime_from(prime + 1)) {
    if (head < table * heads) continue;
    hash.offsets.push_back(hash.sizes.empty() ? 0 : hash.rows());
    hash.sizes.push_back(prime);
  }
  return hash;
}

std::size_t NgramHash::row(std::span<const Token> tokens, std::size_t head) const {
  const std::size_t length = 2 + head / (heads() / (multipliers.size() - 1));
  std::uint64_t bits = 0;
  bool has_ended = false;
  for (std::size_t back = 0; back < length; ++back) {
    has_ended = has_ended || back >= tokens.size() || (back > 0 && tokens[tokens.size() - 1 - back] == end_token);
    bits ^= static_cast<std::uint64_t>(has_ended ? end_token : tokens[tokens.size() - 1 - back]) * multipliers[back];
  }
  return offsets[head] + bits % sizes[head];
}

}  // namespace waste::families
