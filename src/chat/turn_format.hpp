#pragma once
// Formats that are no more than markup around each turn.

#include <filesystem>
#include <memory>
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

  bool operator==(const TurnMarkup&) const = default;
};

/// Throws, naming `source`, if the markup has something like <|marker|> that would be encoded as text.
void require_markers(const TurnMarkup& markup, const text::Vocabulary& vocabulary, const std::filesystem::path& source);

/// The text markers of `encoding` follow from the markup.
std::unique_ptr<Format> make_turn_format(const text::Vocabulary& vocabulary, std::string name, TurnMarkup markup,
                                         Encoding encoding = {});

}  // namespace waste::chat
