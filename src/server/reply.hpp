#pragma once
// A reply, apart from the protocol that carries it.

#include <cstddef>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/ordered_json.hpp"
#include "waste/reply.hpp"

namespace waste::server {

/// A Logprob with its token's bytes.
struct SpeltLogprob {
  std::string bytes;
  double value = 0;
};

struct SpeltLogprobs {
  SpeltLogprob chosen;
  std::vector<SpeltLogprob> best;
};

/// A stretch of a reply, or all of it, that outlasts its events.
struct Update {
  std::string reasoning;
  std::string content;
  std::vector<ToolCall> calls;
  std::vector<SpeltLogprobs> logprobs;

  static Update from(const ReplyEvent& event, const std::function<std::string(Token)>& spell);

  bool empty() const { return reasoning.empty() && content.empty() && calls.empty() && logprobs.empty(); }
  void append(Update more);
  /// The memory that it takes, with the copies of its text that are made to send it. Adds up under append().
  std::size_t memory_bytes() const;
};

struct Outcome {
  StopReason reason = StopReason::end_token;
  std::string stop_string;
  Usage usage;
  OrderedJson engine_figures;

  bool is_cut_short() const { return reason == StopReason::max_tokens || reason == StopReason::context_full; }
};

}  // namespace waste::server
