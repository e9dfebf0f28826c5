#include "pipeline/cache/usage.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace waste::pipeline {
namespace {

/// The powers of `fade`, then `rest` for every greater age.
template <std::size_t Ages>
constexpr std::array<float, Ages> fading(float fade, float rest) {
  std::array<float, Ages> factors{1};
  for (std::size_t age = 1; age < Ages; ++age) factors[age] = factors[age - 1] * fade;
  factors.back() = rest;
  return factors;
}

// Chosen on Kimi-Linear's routing: half-lives of 2 and 32 tokens.
constexpr auto recent_fading = fading<32>(0.7071F, 0);
constexpr auto lasting_fading = fading<1024>(0.9786F, 2e-10F);
constexpr float lasting_weight = 0.1F;

/// A batch says as much about what generation will choose as this many generated tokens.
constexpr std::size_t prompt_evidence_tokens = 16;

}  // namespace

Usage::Usage(const Shape& shape)
    : first_keys_(shape.bank_experts.size() + 1), ages_(shape.bank_experts.size()), entries_(shape.total_experts()) {
  std::partial_sum(shape.bank_experts.begin(), shape.bank_experts.end(), first_keys_.begin() + 1);
}

ExpertId Usage::id(std::size_t key) const {
  const auto first = std::ranges::upper_bound(first_keys_, key) - 1;
  return {static_cast<std::uint32_t>(first - first_keys_.begin()), static_cast<std::uint32_t>(key - *first)};
}

Usage::Entry Usage::faded(ExpertId id) const {
  const Entry& entry = entries_[key(id)];
  const std::size_t tokens = ages_[id.bank] - entry.age;
  constexpr float negligible = 1e-20F;  // stops short of subnormal numbers, which are slow
  return {entry.recent > negligible ? entry.recent * recent_fading[std::min(tokens, recent_fading.size() - 1)] : 0,
          entry.lasting * lasting_fading[std::min(tokens, lasting_fading.size() - 1)], ages_[id.bank], entry.hits};
}

float Usage::score(ExpertId id) const {
  const Entry entry = faded(id);
  return entry.recent + entry.lasting;
}

Usage::Entry& Usage::count_hits(ExpertId id, std::size_t tokens) {
  Entry& entry = entries_[key(id)] = faded(id);
  entry.hits = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(std::uint64_t{entry.hits} + tokens, std::numeric_limits<std::uint32_t>::max()));
  return entry;
}

void Usage::note_generated(ExpertId id, std::size_t tokens) {
  Entry& entry = count_hits(id, tokens);
  entry.recent += static_cast<float>(tokens);
  entry.lasting += lasting_weight * static_cast<float>(tokens);
}

void Usage::note_prompt(ExpertId id, std::size_t tokens, std::size_t batch_tokens) {
  Entry& entry = count_hits(id, tokens);
  const float uses =
      static_cast<float>(tokens * std::min(batch_tokens, prompt_evidence_tokens)) / static_cast<float>(batch_tokens);
  entry.lasting = std::max(entry.lasting, lasting_weight * uses);
}

void Usage::note_preloaded(ExpertId id, float standing) {
  Entry& entry = count_hits(id, 0);
  entry.lasting = std::max(entry.lasting, lasting_weight * (1 + standing));
}

}  // namespace waste::pipeline
