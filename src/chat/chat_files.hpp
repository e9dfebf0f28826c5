#pragma once
// The files of a container that say how its conversations are written. Errors name the file.

#include <filesystem>
#include <optional>
#include <string>

#include "chat/turn_format.hpp"

namespace waste::chat {

/// Nothing if the file is absent or does not count.
std::optional<TurnMarkup> read_chat_json(const std::filesystem::path& file);
/// The text of such a file, which holds the three wrappings and `open`.
std::string format_chat_json(const TurnMarkup& markup);

struct ChatTemplate {
  std::string source;  ///< Jinja; empty if the container has none
  std::string bos_token;
  std::string eos_token;
};

ChatTemplate read_chat_template(const std::filesystem::path& container);

}  // namespace waste::chat
