#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/constraint.hpp"
#include "support/utf8.hpp"
#include "text/vocabulary.hpp"
#include "waste/conversation.hpp"

namespace waste::chat {

/// What some tokens added to a reply. Text is whole UTF-8 characters, and a call comes once it is complete.
struct ReplyDelta {
  std::string reasoning;
  std::string content;
  std::vector<ToolCall> calls;  ///< with an id only if the model gave one that is of use to a client
  bool call_ended = false;      ///< what calls_begun() gave before is now among `calls`, or was no call after all
};

/// Splits a reply as it is generated. A control token is told by its id, never by its spelling, and no input is an
/// error. This class itself takes all text as content and drops control tokens.
class ReplyParser {
 public:
  explicit ReplyParser(text::Vocabulary vocabulary) : vocabulary_(std::move(vocabulary)) {}
  virtual ~ReplyParser() = default;

  ReplyDelta feed(Token token);
  /// What was held back, with an unfinished call as far as it got.
  ReplyDelta finish();
  /// The calls that are being written, with the beginning that their arguments are sure to have if they turn out well.
  /// All but the last are whole. Takes time in proportion to their length.
  virtual std::vector<ToolCall> calls_begun() const { return {}; }

 protected:
  virtual void on_text(std::string_view text) { delta_.content += text; }
  /// Given the spelling of a token that is a control token by its id.
  virtual void on_control(std::string_view) {}
  virtual void on_finish() {}

  ReplyDelta delta_;

 private:
  void flush_text();

  text::Vocabulary vocabulary_;
  Utf8Stream characters_;
};

}  // namespace waste::chat

namespace waste {

struct ReplySyntax {
  std::vector<Token> end_tokens;  ///< beside the model's own
  std::string end_text;           ///< for a format whose turns end with no control token
  std::function<std::unique_ptr<chat::ReplyParser>()> make_parser;  ///< empty: all is text
  grammar::Constraint constraint{};
};

}  // namespace waste
