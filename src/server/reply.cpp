#include "server/reply.hpp"

#include <algorithm>
#include <iterator>

namespace waste::server {

Update Update::from(const ReplyEvent& event, const std::function<std::string(Token)>& spell) {
  const auto spelt = [&](const Logprob& logprob) {
    constexpr double least = -9999;  // OpenAI's stand-in for minus infinity
    return SpeltLogprob{spell(logprob.token), std::max(logprob.value, least)};
  };
  Update update;
  update.reasoning = event.reasoning;
  update.content = event.text;
  update.calls.assign(event.calls.begin(), event.calls.end());
  update.call_pieces.assign(event.call_pieces.begin(), event.call_pieces.end());
  for (const auto& [chosen, best] : event.logprobs) {
    SpeltLogprobs& token = update.logprobs.emplace_back(SpeltLogprobs{spelt(chosen)});
    token.best.reserve(best.size());
    std::ranges::transform(best, std::back_inserter(token.best), spelt);
  }
  return update;
}

bool Update::can_precede(const Update& more) const {
  if (ending) return false;
  if (!call_pieces.empty()) return more.reasoning.empty() && more.content.empty();
  return content.empty() || more.reasoning.empty();
}

void Update::append(Update more) {
  reasoning += more.reasoning;
  content += more.content;
  std::ranges::move(more.calls, std::back_inserter(calls));
  for (CallPiece& piece : more.call_pieces) {
    if (!call_pieces.empty() && piece.name.empty()) {
      call_pieces.back().arguments += piece.arguments;
    } else {
      call_pieces.push_back(std::move(piece));
    }
  }
  std::ranges::move(more.logprobs, std::back_inserter(logprobs));
  ending = std::move(more.ending);
  choice = more.choice;
}

std::size_t Update::memory_bytes() const {
  constexpr std::size_t copies_of_text = 8;
  std::size_t text_bytes = reasoning.size() + content.size();
  for (const ToolCall& call : calls) text_bytes += sizeof call + call.name.size() + call.arguments.size();
  std::size_t bytes = copies_of_text * text_bytes + (ending ? sizeof *this : 0);
  for (const CallPiece& piece : call_pieces) bytes += 2 * piece.arguments.size();
  for (const SpeltLogprobs& token : logprobs) {
    bytes += 2 * sizeof token + token.chosen.bytes.size();  // a vector may be half empty
    for (const SpeltLogprob& alternative : token.best) bytes += sizeof alternative + alternative.bytes.size();
  }
  return bytes;
}

double Outcome::prefill_rate() const {
  return prefill_s > 0 ? static_cast<double>(usage.prompt_tokens - usage.reused_tokens) / prefill_s : 0;
}

double Outcome::decode_rate() const { return decode_s > 0 ? static_cast<double>(decode_tokens) / decode_s : 0; }

}  // namespace waste::server
