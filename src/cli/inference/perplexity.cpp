#include "cli/inference/perplexity.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cli/input/text_pieces.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

/// Adds the position whose next token is `next`, and whose log-probability under `logits` is known.
void compare_position(std::span<const float> reference, std::span<const float> logits, Token next, double log_q,
                      TextScore& score) {
  const double log_p = logprob(reference, next);
  const double reference_offset = log_p - reference[next];
  const double offset = log_q - logits[next];
  double divergence = 0;
  for (std::size_t id = 0; id < logits.size(); ++id) {
    const double log_share = reference[id] + reference_offset;
    divergence += std::exp(static_cast<float>(log_share)) * (log_share - logits[id] - offset);
  }
  score.reference_loss -= log_p;
  score.divergences.push_back(static_cast<float>(std::max(0.0, divergence)));
  if (std::ranges::max_element(reference) - reference.begin() == std::ranges::max_element(logits) - logits.begin()) {
    ++score.agreements;
  }
}

}  // namespace

Scorer::Scorer(const Engine& engine, const Engine* reference, Progress progress, std::stop_token stop)
    : engine_(engine), reference_(reference), progress_(std::move(progress)), stop_(std::move(stop)), session_(engine) {
  if (engine.has_tokenizer()) start_ = engine.tokenizer().start_tokens();
  if (engine.plan().context <= start_.size()) {
    fail(ErrorCode::context_full, "the context leaves no room for text; raise --ctx");
  }
  if (reference != nullptr) reference_session_.emplace(*reference);
}

void Scorer::add_window(std::span<const Token> window, TextScore& score, const std::function<void(double)>& progress) {
  const Prompt prompt{.tokens = {window.begin(), window.end() - 1}};
  const double passes = reference_session_ ? 2 : 1;
  double passes_done = 0;
  const auto on_progress = [&](std::uint64_t done, std::uint64_t) {
    progress((passes_done + static_cast<double>(done) / static_cast<double>(window.size())) / passes);
  };
  if (reference_session_) {
    if (engine_.has_tokenizer() && reference_->has_tokenizer() &&
        engine_.tokenizer().decode(window) != reference_->tokenizer().decode(window)) {
      fail(ErrorCode::invalid_argument, "the model of --against has another tokenizer, so the two cannot be compared");
    }
    reference_logits_.clear();
    const auto keep = [&](std::size_t, std::span<const float> logits) {
      reference_logits_.reserve(prompt.tokens.size() * logits.size());
      reference_logits_.insert(reference_logits_.end(), logits.begin(), logits.end());
    };
    reference_session_->prefill(prompt, {on_progress, keep}, stop_);
    passes_done = 1;
  }
  const auto on_logits = [&](std::size_t position, std::span<const float> logits) {
    if (position + 1 < start_.size()) return;
    const Token next = window[position + 1];
    if (static_cast<std::size_t>(next) >= logits.size()) {
      fail(ErrorCode::invalid_argument, "token {} is not among the model's {}", next, logits.size());
    }
    const double log_q = logprob(logits, next);
    score.loss -= log_q;
    ++score.tokens;
    if (!reference_session_) return;
    compare_position(std::span(reference_logits_).subspan(position * logits.size(), logits.size()), logits, next, log_q,
                     score);
  };
  session_.prefill(prompt, {on_progress, on_logits}, stop_);
}

TextScore Scorer::score(std::string_view text) {
  const Tokenizer& tokenizer = engine_.tokenizer();
  const std::size_t context = engine_.plan().context;
  const std::size_t text_bytes = text.size();
  TextScore total;
  std::vector<Token> pending = start_;
  for (std::size_t bytes_done = 0;;) {
    while (pending.size() < context && !text.empty()) {
      const std::vector<Token> tokens = tokenizer.encode(take_piece(text));
      pending.insert(pending.end(), tokens.begin(), tokens.end());
    }
    const auto window = std::span(pending).first(std::min(context, pending.size()));
    if (window.size() < std::max<std::size_t>(2, start_.size() + 1)) break;

    const std::size_t window_bytes = tokenizer.decode(window.subspan(start_.size())).size();
    add_window(window, total, [&](double share) {
      progress_(bytes_done + static_cast<std::size_t>(share * static_cast<double>(window_bytes)), text_bytes);
    });
    bytes_done += window_bytes;
    pending.erase(pending.begin() + std::ssize(start_), pending.begin() + std::ssize(window));
  }
  progress_(text_bytes, text_bytes);
  return total;
}

TextScore Scorer::score(std::span<const Token> tokens) {
  if (tokens.size() < start_.size() || !std::ranges::equal(tokens.first(start_.size()), start_)) start_.clear();
  tokens = tokens.subspan(start_.size());
  const std::size_t length = engine_.plan().context - start_.size();
  TextScore total;
  for (std::size_t first = 0; first < tokens.size(); first += length) {
    const auto part = tokens.subspan(first, std::min(length, tokens.size() - first));
    std::vector<Token> window = start_;
    window.insert(window.end(), part.begin(), part.end());
    if (window.size() < 2) break;
    add_window(window, total, [&](double share) {
      progress_(first + static_cast<std::size_t>(share * static_cast<double>(part.size())), tokens.size());
    });
  }
  progress_(tokens.size(), tokens.size());
  return total;
}

}  // namespace waste::cli
