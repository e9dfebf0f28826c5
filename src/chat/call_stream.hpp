#pragma once

#include <cstddef>
#include <deque>
#include <utility>
#include <vector>

#include "chat/reply_parser.hpp"
#include "waste/reply.hpp"

namespace waste::chat {

/// Gives a reply's calls their ids, and cuts them into pieces as they are written. A call's pieces add up to its
/// arguments. One that turns out malformed or is cut short just gets no more, so its arguments lack their end.
class CallStream {
 public:
  /// After each token. Returns whether there are new pieces.
  bool follow(const ReplyParser& parser);
  /// Gives `call` the id of its pieces, and adds what they lack.
  void complete(ToolCall& call);
  /// Those begun and not completed were no calls.
  void abandon_rest();

  std::vector<CallPiece> take() { return std::exchange(pieces_, {}); }

 private:
  struct Begun {
    ToolCall call;  ///< as far as its pieces go
    std::size_t index = 0;
  };

  void begin(ToolCall call);
  void extend(Begun& begun, const ToolCall& further);

  std::deque<Begun> begun_;
  std::size_t count_ = 0;
  std::size_t tokens_to_skip_ = 0;
  std::vector<CallPiece> pieces_;
};

}  // namespace waste::chat
