#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "engine/draft/draft_policy.hpp"
#include "engine/draft/drafter.hpp"

namespace waste::engine {

/// A session's drafter, and the policy that learns from it.
class Speculation {
 public:
  Speculation(std::unique_ptr<Drafter> drafter, const DraftPolicy& policy)
      : drafter_(std::move(drafter)), policy_(policy) {}

  /// The guesses worth checking after `content`, which last until the next call.
  std::span<const Token> guess(std::span<const Token> content) {
    if (policy_.is_off()) return {};
    if (draft_.count > 0 && content.size() == guessed_after_ + 1) {
      policy_.note_guess(draft_.grade[0], draft_.tokens[0] == content.back());
    }
    guessed_after_ = content.size();
    draft_ = drafter_->guess(content);
    return std::span(draft_.tokens).first(policy_.worth_checking(draft_));
  }

  DraftPolicy& policy() { return policy_; }

 private:
  std::unique_ptr<Drafter> drafter_;
  DraftPolicy policy_;
  Draft draft_;
  std::size_t guessed_after_ = 0;
};

}  // namespace waste::engine
