#pragma once
// What shapes a reply, and what comes back.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "waste/conversation.hpp"
#include "waste/export.h"
#include "waste/model.hpp"
#include "waste/tokenizer.hpp"

namespace waste {

/// Leaves a field of GenerateOptions to the model's publisher: see ModelInfo::sampling.
template <class Number>
inline constexpr Number from_model =
    std::is_floating_point_v<Number> ? std::numeric_limits<Number>::lowest() : std::numeric_limits<Number>::max();

struct LogitBias {
  Token token = 0;
  float bias = 0;  ///< added to its logit; minus infinity bans it
};

/// A token is drawn after the bias, the penalties, any schema, the temperature, top-k, top-p and min-p, in that order.
struct GenerateOptions {
  /// By default only the model, or the end of the context, ends a reply. Reasoning counts.
  std::size_t max_tokens = std::numeric_limits<std::size_t>::max();
  /// 0 is greedy, with the lowest id on a tie, and takes none of the publisher's settings.
  float temperature = from_model<float>;
  std::size_t top_k = from_model<std::size_t>;  ///< 0 is off
  float top_p = from_model<float>;              ///< in (0, 1]
  std::optional<std::uint64_t> seed{};          ///< none: a different one each time
  /// End the reply, and are not part of its text. They may span tokens. Reasoning and calls are not searched.
  std::vector<std::string> stop_strings{};
  /// End the reply, as the model's own end token does.
  std::vector<Token> stop_tokens{};
  bool ignore_end_token = false;  ///< for benchmarks

  /// For Session::reply(). If set, each token that is not markup comes with its logprob and this many alternatives.
  std::optional<std::size_t> logprobs{};
  /// For Session::reply(), as PrefillOptions::on_progress.
  Progress on_progress{};

  float min_p = from_model<float>;  ///< in [0, 1]: drops tokens less likely than this share of the likeliest
  /// Above 0, and 1 is off. Divides the positive logits, and multiplies the negative ones, of tokens in the content.
  float repetition_penalty = from_model<float>;
  std::size_t repetition_window = 0;            ///< how many of the content's last tokens that counts; 0 is all
  float presence_penalty = from_model<float>;   ///< taken from the logit of each token that the reply holds
  float frequency_penalty = from_model<float>;  ///< likewise, once for each time that it does
  std::vector<LogitBias> logit_bias{};

  /// For Session::reply(). After this many tokens the reasoning is closed for the model, which goes on to answer.
  std::size_t max_reasoning_tokens = std::numeric_limits<std::size_t>::max();
  /// A JSON Schema that all of the generated text keeps to, for Session::generate() and for a prompt that no chat
  /// format rendered. A conversation has Conversation::schema.
  std::string schema{};
};

/// One token of Session::generate(). The views last until the callback returns.
struct Piece {
  Token token = 0;
  /// The text that this token made certain: whole UTF-8 characters that cannot belong to a stop string. Often the
  /// token's own text; empty for an end token or without a tokenizer.
  std::string_view text;
  std::span<const float> logits;  ///< the model's own, before any bias, penalty or schema
};

enum class StopReason {
  end_token,
  stop_string,
  max_tokens,    ///< cut short, perhaps inside its last call
  context_full,  ///< likewise
  cancelled,     ///< likewise
  tool_calls,    ///< Session::reply() only: the model ended its turn, and waits for the results of its calls
};

/// The natural logarithm of a token's probability at temperature 1.
struct Logprob {
  Token token = 0;
  double value = 0;
};

struct TokenLogprobs {
  Logprob chosen;
  std::vector<Logprob> best;  ///< best first
};

/// In positions of the context.
struct Usage {
  std::size_t prompt_tokens = 0;
  std::size_t reused_tokens = 0;  ///< those of the prompt that needed no computing
  std::size_t reply_tokens = 0;
};

struct Reply {
  std::vector<Token> tokens;  ///< an end token included
  std::string text;           ///< the pieces' or events' text; after a cancellation, also what was being held back
  StopReason reason = StopReason::end_token;

  // Session::reply() alone fills in the rest.
  std::string stop_string{};  ///< the one that was met
  std::string reasoning{};
  std::vector<ToolCall> calls{};
  std::vector<TokenLogprobs> logprobs{};  ///< unless events carried them, since they far outweigh the text
  Usage usage{};

  /// The reply as the conversation's next message.
  Message message() const { return {"assistant", text, {}, {}, reasoning, calls}; }
};

/// Part of a call, as it is written.
struct CallPiece {
  std::size_t index = 0;    ///< of the call in the reply
  std::string id{};         ///< in a call's first piece only
  std::string name{};       ///< likewise
  std::string arguments{};  ///< to append
};

/// What Session::reply() has added to its reply since the last event, in the order of the fields. Any of them may be
/// empty, so a callback takes those that it wants. Text is whole characters. The views last until the callback returns.
struct ReplyEvent {
  std::string_view reasoning;
  std::string_view text;
  std::span<const ToolCall> calls;  ///< each once it is complete, with an id
  std::span<const TokenLogprobs> logprobs;
  Usage usage;                               ///< so far
  std::optional<StopReason> reason;          ///< set in the last event, which always comes unless an error is thrown
  std::span<const CallPiece> call_pieces{};  ///< the calls again, for a caller that shows them as they come
};

/// The token's entry in the softmax of `logits`. Throws for an id outside them.
WASTE_API double logprob(std::span<const float> logits, Token token);
/// The `count` likeliest tokens, best first, with the lowest id on a tie.
WASTE_API std::vector<Logprob> top_logprobs(std::span<const float> logits, std::size_t count);

}  // namespace waste
