#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "grammar/constraint.hpp"
#include "grammar/matcher.hpp"

namespace waste::grammar {

/// Keeps one reply to its constraint, and its reasoning to a number of tokens.
class Guide {
 public:
  /// `end_tokens` are allowed where the reply is whole. Throws ErrorCode::invalid_argument if what is written already
  /// does not fit.
  Guide(const Compiler& compiler, std::size_t vocab, Constraint constraint, std::vector<Token> end_tokens,
        std::size_t max_reasoning_tokens);

  /// Goes on past the token, unless it is not allowed here.
  bool accept(Token token);
  /// Tokens that spell the text that must come next, as the tokenizer would. The last may yet merge with what follows.
  std::span<const Token> expected() const { return std::span(expected_).subspan(passed_); }
  /// Whether the first of expected() is the one to take for a token that was refused.
  bool knows_next() const { return is_closing_ || expected().size() > 1; }
  /// Leaves a finite logit for each allowed token, and minus infinity for the rest.
  void mask(std::span<float> logits);

 private:
  bool is_end(Token token) const;
  void follow_thought(const std::string& bytes);
  void close_thought();
  void give_up_closing();
  void expect(const std::string& text);

  text::Vocabulary vocabulary_;
  Constraint constraint_;
  std::vector<Token> end_tokens_;
  std::unique_ptr<Matcher> matcher_;  ///< null without a grammar
  std::vector<Token> expected_;
  std::size_t passed_ = 0;

  std::size_t reasoning_left_;
  bool is_in_thought_;
  bool is_closing_ = false;  ///< nothing but expected() is allowed
  std::string recent_;       ///< enough of the reply's end to find a marker
};

}  // namespace waste::grammar
