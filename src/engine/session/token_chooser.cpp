#include "engine/session/token_chooser.hpp"

namespace waste::engine {

TokenChooser::TokenChooser(const ModelInfo& model, const GenerateOptions& options, std::span<const Token> content)
    : settings_(text::resolve_sampling(options, model.sampling)),
      penalties_(settings_, options, model.vocab, content),
      sampler_(settings_, options.seed) {}

Token TokenChooser::choose(std::span<const float> logits) {
  if (!penalties_.changes_logits()) return sampler_.sample(logits);
  adjusted_.assign(logits.begin(), logits.end());
  penalties_.apply(adjusted_);
  return sampler_.sample(adjusted_);
}

}  // namespace waste::engine
