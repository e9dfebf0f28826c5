#include "pipeline/cache/usage.hpp"

#include <algorithm>
#include <limits>

namespace waste::pipeline {
namespace {

// Chosen on Kimi-Linear's routing: half-lives of 2 and 32 tokens.
constexpr float recent_fade = 0.7071F;
constexpr float lasting_fade = 0.9786F;
constexpr float lasting_weight = 0.1F;

/// A batch says as much about what generation will choose as this many generated tokens.
constexpr std::size_t prompt_evidence_tokens = 8;

/// Stops short of subnormal numbers, which are slow.
float faded(float score, float fade) { return score > 1e-20F ? score * fade : 0; }

}  // namespace

Usage::Usage(const Shape& shape) : first_keys_(shape.bank_experts.size() + 1), entries_(shape.total_experts()) {
  std::partial_sum(shape.bank_experts.begin(), shape.bank_experts.end(), first_keys_.begin() + 1);
}

ExpertId Usage::id(std::size_t key) const {
  const auto first = std::ranges::upper_bound(first_keys_, key) - 1;
  return {static_cast<std::uint32_t>(first - first_keys_.begin()), static_cast<std::uint32_t>(key - *first)};
}

void Usage::age(std::size_t bank) {
  for (std::size_t index = first_keys_[bank]; index < first_keys_[bank + 1]; ++index) {
    entries_[index].recent = faded(entries_[index].recent, recent_fade);
    entries_[index].lasting = faded(entries_[index].lasting, lasting_fade);
  }
}

Usage::Entry& Usage::count_hits(ExpertId id, std::size_t tokens) {
  Entry& entry = entries_[key(id)];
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
  Entry& entry = entries_[key(id)];
  entry.lasting = std::max(entry.lasting, lasting_weight * (1 + standing));
}

}  // namespace waste::pipeline
