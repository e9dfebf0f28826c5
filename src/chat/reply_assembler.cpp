#include "chat/reply_assembler.hpp"

#include <algorithm>
#include <utility>

#include "text/logits.hpp"

namespace waste::chat {
namespace {

std::vector<std::string> with_string(std::vector<std::string> strings, const std::string& another) {
  strings.push_back(another);
  return strings;
}

}  // namespace

ReplyAssembler::ReplyAssembler(const text::Vocabulary& vocabulary, const ReplySyntax& syntax,
                               const GenerateOptions& options, OnEvent on_event)
    : vocabulary_(vocabulary),
      parser_(syntax.make_parser ? syntax.make_parser() : std::make_unique<ReplyParser>(vocabulary)),
      end_text_(options.ignore_end_token ? "" : syntax.end_text),
      stops_(with_string(options.stop_strings, end_text_)),
      alternatives_(options.logprobs),
      on_event_(std::move(on_event)) {}

void ReplyAssembler::add(Token token, std::span<const float> logits) {
  reply_.tokens.push_back(token);
  absorb(parser_->feed(token));
  if (on_event_ && !stopped() && calls_.follow(*parser_)) reply_.text += stops_.flush();
  if (alternatives_ && !vocabulary_.is_control(token)) {
    const double partition = text::log_partition(logits);
    TokenLogprobs entry{{token, logits[token] - partition}};
    for (const Token id : text::best_tokens(logits, *alternatives_)) entry.best.push_back({id, logits[id] - partition});
    reply_.logprobs.push_back(std::move(entry));
  }
  publish(std::nullopt);
}

void ReplyAssembler::add_end(Token token) { reply_.tokens.push_back(token); }

Reply ReplyAssembler::finish(StopReason reason) {
  if (!stopped()) absorb(parser_->finish());
  reply_.text += stops_.flush();
  if (stopped()) reason = stops_.match() == end_text_ ? StopReason::end_token : StopReason::stop_string;
  if (reason == StopReason::stop_string) reply_.stop_string = stops_.match();
  const bool is_whole = reason == StopReason::end_token || reason == StopReason::stop_string;
  reply_.reason = is_whole && !reply_.calls.empty() ? StopReason::tool_calls : reason;
  publish(reply_.reason);
  return std::move(reply_);
}

void ReplyAssembler::absorb(ReplyDelta delta) {
  reply_.reasoning += delta.reasoning;
  reply_.text += stops_.feed(delta.content);
  for (ToolCall& call : delta.calls) {
    reply_.text += stops_.flush();
    calls_.complete(call);
    reply_.calls.push_back(std::move(call));
  }
  if (delta.call_ended) calls_.abandon_rest();
}

void ReplyAssembler::publish(std::optional<StopReason> reason) {
  reply_.usage.reply_tokens = reply_.tokens.size();
  const std::vector<CallPiece> call_pieces = calls_.take();
  if (!on_event_) return;
  const Published before =
      std::exchange(published_, {reply_.reasoning.size(), reply_.text.size(), reply_.calls.size()});
  const std::vector<TokenLogprobs> logprobs = std::exchange(reply_.logprobs, {});
  on_event_({.reasoning = std::string_view(reply_.reasoning).substr(before.reasoning),
             .text = std::string_view(reply_.text).substr(before.text),
             .calls = std::span(reply_.calls).subspan(before.calls),
             .logprobs = logprobs,
             .usage = reply_.usage,
             .reason = reason,
             .call_pieces = call_pieces});
}

}  // namespace waste::chat
