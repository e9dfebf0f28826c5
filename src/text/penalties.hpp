#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "waste/reply.hpp"

namespace waste::text {

/// What one reply's bias and penalties do to logits. A token costs time in the number of different tokens so far.
class Penalties {
 public:
  /// `settings` come from resolve_sampling(), and `content` is what precedes the reply. Throws
  /// ErrorCode::invalid_argument for a bias on a token outside the `vocab`, or one that is NaN or plus infinity.
  Penalties(const Sampling& settings, const GenerateOptions& options, std::size_t vocab,
            std::span<const Token> content);

  bool changes_logits() const { return !bias_.empty() || penalises_repeats() || penalises_reply(); }
  void apply(std::span<float> logits) const;
  /// Takes the content again, after one more token of the reply.
  void advance(std::span<const Token> content);

 private:
  bool penalises_repeats() const { return settings_.repetition_penalty != 1; }
  bool penalises_reply() const { return settings_.presence_penalty != 0 || settings_.frequency_penalty != 0; }

  Sampling settings_;
  std::size_t window_;
  std::vector<LogitBias> bias_;
  std::unordered_map<Token, std::uint32_t> in_window_;
  std::unordered_map<Token, std::uint32_t> in_reply_;
};

}  // namespace waste::text
