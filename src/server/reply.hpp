#pragma once
// A reply, apart from the protocol that carries it.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "chat/reply_parser.hpp"
#include "server/api_error.hpp"
#include "support/random_id.hpp"
#include "text/stop_scanner.hpp"
#include "waste/engine.hpp"

namespace waste::server {

struct Logprob {
  std::string bytes;
  double value = 0;
};

struct TokenLogprobs {
  Logprob chosen;
  std::vector<Logprob> best;
};

/// A stretch of a reply, or all of it.
struct Update : chat::ReplyDelta {
  std::vector<TokenLogprobs> logprobs;

  bool empty() const { return reasoning.empty() && content.empty() && calls.empty() && logprobs.empty(); }
  void append(Update more);
  /// The memory that it takes, with the copies of its text that are made to send it. Adds up under append().
  std::size_t memory_bytes() const;
};

enum class Finish { end_of_turn, stop_string, length, tool_calls };

struct Outcome {
  Finish finish = Finish::end_of_turn;
  std::string stop_string;
  std::size_t prompt_tokens = 0;
  std::size_t cached_tokens = 0;
  std::size_t completion_tokens = 0;
  JsonValue engine_figures;
};

/// Makes updates from generated tokens: parses them, looks for stop strings in the content, and gives calls their ids.
class ReplyAssembler {
 public:
  ReplyAssembler(text::Vocabulary vocabulary, std::unique_ptr<chat::ReplyParser> parser,
                 std::vector<std::string> stop_strings, std::optional<std::size_t> logprobs);

  /// Ignores tokens once stopped. Control tokens get no logprobs.
  Update feed(Token token, std::span<const float> logits);
  bool stopped() const { return stops_.stopped(); }
  /// Returns what was held back, and fills in how the reply ended and its length.
  Update finish(StopReason reason, Outcome& outcome);

 private:
  Update filter(chat::ReplyDelta delta);
  TokenLogprobs logprobs_of(Token token, std::span<const float> logits) const;

  text::Vocabulary vocabulary_;
  std::unique_ptr<chat::ReplyParser> parser_;
  text::StopScanner stops_;
  std::optional<std::size_t> alternatives_;
  std::size_t tokens_ = 0;
  bool has_calls_ = false;
};

}  // namespace waste::server
