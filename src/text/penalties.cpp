#include "text/penalties.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "waste/error.hpp"

namespace waste::text {

Penalties::Penalties(const Sampling& settings, const GenerateOptions& options, std::size_t vocab,
                     std::span<const Token> content)
    : settings_(settings),
      window_(options.repetition_window == 0 ? std::numeric_limits<std::size_t>::max() : options.repetition_window),
      bias_(options.logit_bias) {
  for (const auto& [token, bias] : bias_) {
    if (token < 0 || static_cast<std::size_t>(token) >= vocab) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("logit_bias names the id {}, outside this model's vocabulary of {}", token, vocab),
                  "logit_bias");
    }
    if (!(bias < std::numeric_limits<float>::infinity())) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("logit_bias of the id {} is {}; it must be finite or minus infinity", token, bias),
                  "logit_bias");
    }
  }
  if (!penalises_repeats()) return;
  for (const Token token : content.last(std::min(window_, content.size()))) ++in_window_[token];
}

void Penalties::apply(std::span<float> logits) const {
  for (const auto& [token, bias] : bias_) logits[token] += bias;
  for (const auto& [token, count] : in_window_) {
    if (static_cast<std::size_t>(token) >= logits.size()) continue;  // an image's placeholder may be
    float& logit = logits[token];
    logit = logit > 0 ? logit / settings_.repetition_penalty : logit * settings_.repetition_penalty;
  }
  for (const auto& [token, count] : in_reply_) {
    logits[token] -= settings_.presence_penalty + settings_.frequency_penalty * static_cast<float>(count);
  }
}

void Penalties::advance(std::span<const Token> content) {
  if (penalises_reply()) ++in_reply_[content.back()];
  if (!penalises_repeats()) return;
  ++in_window_[content.back()];
  if (content.size() <= window_) return;
  const auto oldest = in_window_.find(content[content.size() - 1 - window_]);
  if (oldest == in_window_.end()) return;
  oldest->second -= 1;
  if (oldest->second == 0) in_window_.erase(oldest);
}

}  // namespace waste::text
