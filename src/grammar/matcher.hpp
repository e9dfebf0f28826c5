#pragma once
// xgrammar's matcher, for grammars that Rules wrote.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "text/vocabulary.hpp"

namespace waste::grammar {

/// Compiles grammars for one vocabulary, and keeps the last. It takes no memory until the first. Thread-safe.
class Compiler {
 public:
  /// Of xgrammar's tables of the vocabulary, while they are made, and of the masks of an ordinary schema.
  static constexpr std::size_t bytes_per_token = 160;

  explicit Compiler(text::Vocabulary vocabulary);
  ~Compiler();

  const text::Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  friend class Matcher;
  struct Cache;

  text::Vocabulary vocabulary_;
  std::unique_ptr<Cache> cache_;
};

/// A reply's place in its grammar.
class Matcher {
 public:
  /// `vocab` is the number of the model's logits, and the same at every use of a compiler.
  Matcher(const Compiler& compiler, std::size_t vocab, const std::string& ebnf);
  ~Matcher();

  /// Each goes on past its argument, or returns false and stays.
  bool accept(Token token);
  bool accept(const std::string& text);
  bool is_whole() const;
  /// What comes next in every continuation.
  std::string forced_text();
  /// A bit for each token, until the next call. The first time at a place in a grammar, this walks the vocabulary.
  std::span<std::uint32_t> allowed_tokens();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Whether text can begin a reply in the grammar.
bool can_begin(const std::string& ebnf, const std::string& text);

}  // namespace waste::grammar
