#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "chat/call_stream.hpp"
#include "chat/reply_parser.hpp"
#include "text/stop_scanner.hpp"
#include "waste/reply.hpp"

namespace waste::chat {

/// Makes a reply, and its events, from generated tokens: parses them, looks for stop strings in the text, and gives
/// calls their ids.
class ReplyAssembler {
 public:
  using OnEvent = std::function<void(const ReplyEvent&)>;

  /// `on_event` may be empty.
  ReplyAssembler(const text::Vocabulary& vocabulary, const ReplySyntax& syntax, const GenerateOptions& options,
                 OnEvent on_event);

  void begin(const Usage& prompt) { reply_.usage = prompt; }
  /// Not once stopped.
  void add(Token token, std::span<const float> logits);
  /// A token that ends the reply, and is no part of its text.
  void add_end(Token token);
  /// Whether the text has met a stop string.
  bool stopped() const { return stops_.stopped(); }
  /// `reason` is why no more tokens came.
  Reply finish(StopReason reason);

 private:
  void absorb(ReplyDelta delta);
  void publish(std::optional<StopReason> reason);

  text::Vocabulary vocabulary_;
  std::unique_ptr<ReplyParser> parser_;
  std::string end_text_;
  text::StopScanner stops_;
  std::optional<std::size_t> alternatives_;
  OnEvent on_event_;
  CallStream calls_;
  Reply reply_;
  /// How much of the reply the events so far have carried.
  struct Published {
    std::size_t reasoning, text, calls;
  } published_{};
};

}  // namespace waste::chat
