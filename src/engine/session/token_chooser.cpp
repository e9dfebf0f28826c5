#include "engine/session/token_chooser.hpp"

#include <cmath>

#include "support/fail.hpp"

namespace waste::engine {

TokenChooser::TokenChooser(const ModelInfo& model, const GenerateOptions& options, std::span<const Token> content)
    : settings_(text::resolve_sampling(options, model.sampling)),
      penalties_(settings_, options, model.vocab, content),
      sampler_(settings_, options.seed) {}

Token TokenChooser::choose(std::span<const float> logits, grammar::Guide* guide) {
  if (penalties_.changes_logits()) {
    adjusted_.assign(logits.begin(), logits.end());
    penalties_.apply(adjusted_);
  }
  const std::span<const float> scores = penalties_.changes_logits() ? adjusted_ : logits;
  Token token = sampler_.sample(scores);
  if (guide == nullptr || guide->accept(token)) return token;
  if (guide->knows_next()) {
    token = guide->expected().front();
    if (guide->accept(token)) return token;
  }

  // The first mask at a place that allows much of the vocabulary takes some 30 ms, and there a few more draws will do.
  // Where they fail, few tokens are allowed, and the mask is quick.
  constexpr std::size_t further_draws = 64;
  for (const Token another : sampler_.sample_more(scores, further_draws)) {
    if (std::isfinite(scores[another]) && guide->accept(another)) return another;
  }
  if (!penalties_.changes_logits()) adjusted_.assign(logits.begin(), logits.end());
  guide->mask(adjusted_);
  token = sampler_.sample(adjusted_);
  if (!guide->accept(token))
    fail(ErrorCode::unsupported, "the grammar refused the token {}, which it had allowed", token);
  return token;
}

}  // namespace waste::engine
