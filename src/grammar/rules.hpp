#pragma once
// Writing grammars in xgrammar's EBNF. An expression is a string of it, and the empty one matches the empty text.
//
// A grammar reads a reply as its bytes, with each control token as a mark: 0x01, its id, 0x02. No ordinary token that
// holds 0x01 is ever allowed, so text cannot pass for a control token, or the reverse.

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/vocabulary.hpp"

namespace waste::grammar {

inline constexpr char mark_begins = '\x01';
inline constexpr char mark_ends = '\x02';

/// What a grammar reads for a token.
std::string marked(Token token, const text::Vocabulary& vocabulary);
/// The same for markup, in which the spelling of a control token is that token.
std::string marked(std::string_view markup, const text::Vocabulary& vocabulary);

/// A tool's name, key or value, for a syntax that has no escapes. Throws if it could pass for a mark.
std::string unescaped(std::string_view text);

std::string literal(std::string_view text);
std::string sequence(const std::vector<std::string>& parts);
/// Of at least one expression.
std::string one_of(const std::vector<std::string>& choices);
std::string maybe(const std::string& expression);
/// `most` may be `unbounded`.
std::string repeated(const std::string& expression, std::size_t least, std::size_t most);

/// A grammar as it grows. Functions that return a string give an expression.
class Rules {
 public:
  /// A rule for the expression; the same one each time.
  std::string add(const std::string& expression);
  /// The same for one in which SELF stands for the rule. It holds no text of a user's.
  std::string add_recursive(const std::string& expression);
  /// A rule that define() fills in later, for recursion.
  std::string reserve();
  void define(const std::string& name, const std::string& expression);
  /// The rules that xgrammar's own converter makes of a schema that holds no strings.
  std::string converted(const std::string& schema);

  /// Any text that holds none of `barred`.
  std::string text_without(const std::vector<std::string>& barred) { return text_with({}, false, barred); }
  /// The same, in which each marker of `openings` is followed by its expression. Unless it `goes_on`, the first ends
  /// it.
  std::string text_with(const std::vector<std::pair<std::string, std::string>>& openings, bool goes_on,
                        const std::vector<std::string>& barred);
  /// None, a space, or a new line or two and an indent: all that JSON and markup need, and never endless.
  std::string space();

  /// Throws ErrorCode::invalid_argument, with `field`, if the grammar is too large to compile in reasonable time.
  std::string finish(const std::string& root, const std::string& field);

 private:
  std::map<std::string, std::string> names_;  ///< by expression
  std::size_t count_ = 0;
  std::string text_;
};

/// Compiles a grammar for no vocabulary. Returns what xgrammar has against it, or nothing.
std::string objection_to(const std::string& ebnf);

}  // namespace waste::grammar
