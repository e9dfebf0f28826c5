#include "engine/session/generation.hpp"

#include <algorithm>
#include <optional>

#include "engine/session/token_chooser.hpp"
#include "text/stop_scanner.hpp"

namespace waste::engine {
namespace {

bool ends_reply(const Core& core, const GenerateOptions& options, Token token) {
  return std::ranges::count(options.stop_tokens, token) > 0 ||
         (!options.ignore_end_token && std::ranges::count(core.end_tokens(), token) > 0);
}

/// Why no further token may be drawn, if so.
std::optional<StopReason> limit_reached(const Sequence& sequence, const Reply& reply, const GenerateOptions& options) {
  if (reply.tokens.size() >= options.max_tokens) return StopReason::max_tokens;
  if (sequence.is_full()) return StopReason::context_full;
  return std::nullopt;
}

/// What the grammar forces, or else the drafter's. The last of the `tokens_left` needs no logits after it.
std::span<const Token> guesses(Sequence& sequence, const grammar::Guide* guide, std::size_t tokens_left) {
  std::span<const Token> next = sequence.speculation().guess(sequence.content().tokens);
  if (guide != nullptr && guide->knows_next()) next = guide->expected();
  return next.first(std::min(next.size(), tokens_left - 1));
}

}  // namespace

Reply generate(Sequence& sequence, const GenerateOptions& options, const std::function<void(const Piece&)>& on_piece,
               const std::stop_token& stop, grammar::Guide* guide) {
  Core& core = sequence.core();
  if (core.tokenizer() == nullptr && !options.stop_strings.empty()) {
    fail(ErrorCode::invalid_argument, "stop strings need a tokenizer, and this container has none");
  }
  TokenChooser chooser(core.info(), options, sequence.content().tokens);
  text::StopScanner scanner(options.stop_strings);
  const SessionMemory::Hold held = sequence.hold();
  const StepQueue::Membership membership = core.queue().join();

  Reply reply;
  reply.tokens.reserve(std::min(options.max_tokens, core.options().context));
  std::optional<StopReason> reason = limit_reached(sequence, reply, options);
  while (!reason) {
    std::span<const float> logits;
    try {
      if (stop.stop_requested()) throw pipeline::Cancelled();
      logits = sequence.logits(stop, guesses(sequence, guide, options.max_tokens - reply.tokens.size()));
    } catch (const pipeline::Cancelled&) {
      reply.text += scanner.flush();
      reason = StopReason::cancelled;
      break;
    }

    const Token token = chooser.choose(logits, guide);
    reply.tokens.push_back(token);
    sequence.append(token);
    chooser.advance(sequence.content().tokens);
    core.counters().add(&Stats::tokens, 1);

    const std::size_t text_before = reply.text.size();
    if (ends_reply(core, options, token)) {
      reason = StopReason::end_token;
    } else {
      if (core.tokenizer() != nullptr) reply.text += scanner.feed(core.tokenizer()->vocabulary.bytes(token));
      reason = scanner.stopped() ? StopReason::stop_string : limit_reached(sequence, reply, options);
    }
    if (reason) reply.text += scanner.flush();
    if (on_piece) on_piece({token, std::string_view(reply.text).substr(text_before), logits});
  }
  reply.reason = *reason;
  return reply;
}

}  // namespace waste::engine
