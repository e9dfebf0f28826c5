#pragma once
// The formats themselves. Each throws ErrorCode::unsupported if the vocabulary lacks its control tokens.

#include <memory>
#include <optional>
#include <string>

#include "chat/format.hpp"

namespace waste::chat {

/// A format that is no more than markup around each turn.
struct TurnMarkup {
  struct Wrapping {
    std::string prefix;
    std::string suffix;
    bool operator==(const Wrapping&) const = default;
  };
  Wrapping system;
  Wrapping user;
  Wrapping assistant;
  std::string open;  ///< hands the model the turn; empty: the assistant's prefix

  std::string start;                        ///< before the first turn
  std::string default_system;               ///< for a conversation that does not begin with a system turn
  std::optional<std::string> final_suffix;  ///< replaces the assistant's on the conversation's last turn

  bool operator==(const TurnMarkup&) const = default;
};

std::unique_ptr<Format> make_turn_format(const text::Vocabulary& vocabulary, FormatTraits traits, TurnMarkup markup);

/// Kimi K3's.
std::unique_ptr<Format> make_xtml_format(const text::Vocabulary& vocabulary);
std::unique_ptr<ReplyParser> make_xtml_parser(const text::Vocabulary& vocabulary, bool thinking);

std::unique_ptr<Format> make_kimi_linear_format(const text::Vocabulary& vocabulary);

/// Granite 3.1's.
std::unique_ptr<Format> make_granite_format(const text::Vocabulary& vocabulary);

/// Qwen3's releases think when asked, never (Instruct-2507), or by default in every reply (Thinking-2507).
enum class QwenThinking { optional, never, opened };
std::unique_ptr<Format> make_qwen3_format(const text::Vocabulary& vocabulary, QwenThinking thinking);

}  // namespace waste::chat
