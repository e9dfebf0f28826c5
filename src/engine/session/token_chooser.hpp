#pragma once

#include <span>
#include <vector>

#include "text/penalties.hpp"
#include "text/sampler.hpp"
#include "waste/reply.hpp"

namespace waste::engine {

/// Chooses the tokens of one reply as its options say.
class TokenChooser {
 public:
  /// `content` precedes the reply. Throws ErrorCode::invalid_argument for an option out of range.
  TokenChooser(const ModelInfo& model, const GenerateOptions& options, std::span<const Token> content);

  Token choose(std::span<const float> logits);
  /// Takes the content again, once the chosen token is its last.
  void advance(std::span<const Token> content) { penalties_.advance(content); }

 private:
  Sampling settings_;
  text::Penalties penalties_;
  text::Sampler sampler_;
  std::vector<float> adjusted_;
};

}  // namespace waste::engine
