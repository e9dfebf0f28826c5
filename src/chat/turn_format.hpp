#pragma once
// Formats that are no more than markup around each turn.

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "chat/format.hpp"

namespace waste::chat {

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

/// `before` and `after` surround the role's name.
TurnMarkup uniform_markup(std::string_view before, std::string_view after, const std::string& suffix);

/// Throws, naming `source`, if the markup has something like <|marker|> that would be encoded as text.
void require_markers(const TurnMarkup& markup, const text::Vocabulary& vocabulary, const std::filesystem::path& source);

/// The text markers of `encoding` follow from the markup.
std::unique_ptr<Format> make_turn_format(const text::Vocabulary& vocabulary, std::string name, TurnMarkup markup,
                                         Encoding encoding = {});

}  // namespace waste::chat
