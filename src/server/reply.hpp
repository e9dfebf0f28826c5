#pragma once
// A reply, apart from the protocol that carries it.

#include <cstddef>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "support/ordered_json.hpp"
#include "waste/reply.hpp"

namespace waste::server {

/// A Logprob with its token's bytes.
struct SpeltLogprob {
  std::string bytes;
  double value = 0;  ///< NaN for the first token of a prompt, which nothing predicts
};

struct SpeltLogprobs {
  SpeltLogprob chosen;
  std::vector<SpeltLogprob> best{};
};

struct Ending {
  StopReason reason = StopReason::end_token;
  std::string stop_string{};

  bool is_cut_short() const { return reason == StopReason::max_tokens || reason == StopReason::context_full; }
};

/// A stretch of one choice, or all of it, that outlasts its events. Its parts come in the order of the fields.
struct Update {
  std::string reasoning{};
  std::string content{};
  std::vector<ToolCall> calls{};         ///< each once it is complete
  std::vector<CallPiece> call_pieces{};  ///< the same calls as they are written, one after another
  std::vector<SpeltLogprobs> logprobs{};
  std::optional<Ending> ending{};  ///< set in a choice's last update
  std::size_t choice = 0;

  static Update from(const ReplyEvent& event, const std::function<std::string(Token)>& spell);

  bool empty() const {
    return reasoning.empty() && content.empty() && calls.empty() && call_pieces.empty() && logprobs.empty() && !ending;
  }
  /// Whether append() would keep the order in which things were written.
  bool can_precede(const Update& more) const;
  void append(Update more);
  /// The memory that it takes, with the copies of its text that are made to send it. Adds up under append().
  std::size_t memory_bytes() const;
};

/// Of a whole request. The ending is its last choice's.
struct Outcome : Ending {
  Usage usage{};  ///< which counts each prompt once, however many choices it has
  std::size_t reasoning_tokens = 0;
  std::size_t decode_tokens = 0;  ///< all but each choice's first, which comes with its prompt
  double prefill_s = 0;
  double decode_s = 0;
  OrderedJson engine_figures{};

  /// In tokens a second; 0 if nothing was timed.
  double prefill_rate() const;
  double decode_rate() const;
};

/// In positions that need computing. Both are 0 unless a prompt is being computed.
struct PromptProgress {
  std::size_t done = 0;
  std::size_t total = 0;

  bool operator==(const PromptProgress&) const = default;
};

}  // namespace waste::server
