#include "chat/reply_parser.hpp"

#include <utility>

namespace waste::chat {

ReplyDelta ReplyParser::feed(Token token) {
  if (vocabulary_.is_control(token)) {
    flush_text();
    on_control(vocabulary_.bytes(token));
  } else {
    std::string text;
    characters_.feed(vocabulary_.bytes(token), text);
    if (!text.empty()) on_text(text);
  }
  return std::exchange(delta_, {});
}

ReplyDelta ReplyParser::finish() {
  flush_text();
  on_finish();
  return std::exchange(delta_, {});
}

void ReplyParser::flush_text() {
  std::string text;
  characters_.flush(text);
  if (!text.empty()) on_text(text);
}

}  // namespace waste::chat
