#include "server/reply.hpp"

#include <algorithm>
#include <iterator>

namespace waste::server {

Update Update::from(const ReplyEvent& event, const std::function<std::string(Token)>& spell) {
  const auto spelt = [&](const Logprob& logprob) {
    constexpr double least = -9999;  // OpenAI's stand-in for minus infinity
    return SpeltLogprob{spell(logprob.token), std::max(least, logprob.value)};
  };
  Update update{std::string(event.reasoning), std::string(event.text), {event.calls.begin(), event.calls.end()}};
  for (const auto& [chosen, best] : event.logprobs) {
    SpeltLogprobs& token = update.logprobs.emplace_back(SpeltLogprobs{spelt(chosen)});
    token.best.reserve(best.size());
    std::ranges::transform(best, std::back_inserter(token.best), spelt);
  }
  return update;
}

void Update::append(Update more) {
  reasoning += more.reasoning;
  content += more.content;
  std::ranges::move(more.calls, std::back_inserter(calls));
  std::ranges::move(more.logprobs, std::back_inserter(logprobs));
}

std::size_t Update::memory_bytes() const {
  constexpr std::size_t copies_of_text = 8;
  std::size_t text_bytes = reasoning.size() + content.size();
  for (const ToolCall& call : calls) text_bytes += sizeof call + call.name.size() + call.arguments.size();
  std::size_t bytes = copies_of_text * text_bytes;
  for (const SpeltLogprobs& token : logprobs) {
    bytes += 2 * sizeof token + token.chosen.bytes.size();  // a vector may be half empty
    for (const SpeltLogprob& alternative : token.best) bytes += sizeof alternative + alternative.bytes.size();
  }
  return bytes;
}

}  // namespace waste::server
