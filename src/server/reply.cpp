#include "server/reply.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <random>

#include "text/logits.hpp"

namespace waste::server {

void Update::append(Update more) {
  reasoning += more.reasoning;
  content += more.content;
  std::ranges::move(more.calls, std::back_inserter(calls));
  std::ranges::move(more.logprobs, std::back_inserter(logprobs));
}

std::size_t Update::memory_bytes() const {
  constexpr std::size_t copies_of_text = 8;
  std::size_t text_bytes = reasoning.size() + content.size();
  for (const chat::ToolCall& call : calls) text_bytes += sizeof call + call.name.size() + call.arguments.size();
  std::size_t bytes = copies_of_text * text_bytes;
  for (const TokenLogprobs& token : logprobs) {
    bytes += 2 * sizeof token + token.chosen.bytes.size();  // a vector may be half empty
    for (const Logprob& alternative : token.best) bytes += sizeof alternative + alternative.bytes.size();
  }
  return bytes;
}

ReplyAssembler::ReplyAssembler(text::Vocabulary vocabulary, std::unique_ptr<chat::ReplyParser> parser,
                               std::vector<std::string> stop_strings, std::optional<std::size_t> logprobs)
    : vocabulary_(std::move(vocabulary)),
      parser_(std::move(parser)),
      stops_(std::move(stop_strings)),
      alternatives_(logprobs) {}

Update ReplyAssembler::feed(Token token, std::span<const float> logits) {
  if (stopped()) return {};
  ++tokens_;
  Update update = filter(parser_->feed(token));
  if (alternatives_ && !vocabulary_.is_control(token)) update.logprobs.push_back(logprobs_of(token, logits));
  return update;
}

Update ReplyAssembler::finish(StopReason reason, Outcome& outcome) {
  Update update = stopped() ? Update() : filter(parser_->finish());
  update.content += stops_.flush();
  const bool cut_short = reason == StopReason::max_tokens || reason == StopReason::context_full;
  outcome.finish = has_calls_ ? Finish::tool_calls : stopped() ? Finish::stop_string : Finish::end_of_turn;
  if (cut_short && !stopped()) outcome.finish = Finish::length;
  outcome.stop_string = stops_.match();
  outcome.completion_tokens = tokens_;
  return update;
}

Update ReplyAssembler::filter(chat::ReplyDelta delta) {
  delta.content = stops_.feed(delta.content);
  for (chat::ToolCall& call : delta.calls) {
    if (call.id.empty()) call.id = random_id("call_");
    delta.content += stops_.flush();
    has_calls_ = true;
  }
  return {std::move(delta)};
}

TokenLogprobs ReplyAssembler::logprobs_of(Token token, std::span<const float> logits) const {
  const double partition = text::log_partition(logits);
  const auto describe = [&](Token id) {
    constexpr double least = -9999;  // OpenAI's stand-in for minus infinity
    return Logprob{std::string(vocabulary_.bytes(id)), std::max(least, logits[id] - partition)};
  };
  TokenLogprobs logprobs{describe(token)};
  logprobs.best.reserve(*alternatives_);
  for (const Token id : text::best_tokens(logits, *alternatives_)) logprobs.best.push_back(describe(id));
  return logprobs;
}

}  // namespace waste::server
