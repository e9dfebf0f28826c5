#pragma once

#include <span>
#include <vector>

#include "grammar/guide.hpp"
#include "text/penalties.hpp"
#include "text/sampler.hpp"
#include "waste/reply.hpp"

namespace waste::engine {

/// Chooses the tokens of one reply as its options say.
class TokenChooser {
 public:
  /// `content` precedes the reply. Throws ErrorCode::invalid_argument for an option out of range.
  TokenChooser(const ModelInfo& model, const GenerateOptions& options, std::span<const Token> content);

  /// `guide` may be null. It judges the token that is drawn, and only one that it refuses is drawn again from those
  /// that it allows. So a model that keeps to the grammar by itself writes what it would without one, at next to no
  /// cost.
  Token choose(std::span<const float> logits, grammar::Guide* guide);
  /// Takes the content again, once the chosen token is its last.
  void advance(std::span<const Token> content) { penalties_.advance(content); }

 private:
  Sampling settings_;
  text::Penalties penalties_;
  text::Sampler sampler_;
  std::vector<float> adjusted_;
};

}  // namespace waste::engine
