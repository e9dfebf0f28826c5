#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "waste/model.hpp"
#include "waste/tokenizer.hpp"

namespace waste::engine {

/// Guesses at the tokens that follow a session's content.
struct Draft {
  /// Of evidence for a guess. What each grade is worth is learnt, so a drafter need only put them in order.
  static constexpr std::size_t grades = 8;

  std::array<Token, max_draft> tokens{};
  std::array<std::size_t, max_draft> grade{};  ///< of each, supposing that those before it are right
  std::size_t count = 0;
};

/// A source of guesses for one session. Wrong ones cost time and change no result.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// Asked before every token, so it should cost far less than a step.
  virtual Draft guess(std::span<const Token> content) = 0;
};

/// Finds where the content's last tokens came before, and guesses that the same will follow.
class RepeatDrafter final : public Drafter {
 public:
  Draft guess(std::span<const Token> content) override;
};

}  // namespace waste::engine
