#pragma once
// The files of a container that say how its conversations are written. Errors name the file.

#include <ctime>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "chat/turn_format.hpp"

namespace waste::chat {

/// Nothing if the file is absent or does not count. One with a `prelude` does not: it is WASTE's summary of a template,
/// which says more than turns can.
std::optional<TurnMarkup> read_chat_json(const std::filesystem::path& file);
/// The text of such a file, which holds the three wrappings and `open`.
std::string format_chat_json(const TurnMarkup& markup);

struct ChatTemplate {
  std::string file;                                   ///< the name of the one that holds it
  std::string source;                                 ///< Jinja; empty if the container has none
  std::string source_for_tools;                       ///< where a list of templates has one named tool_use
  std::map<std::string, std::string> special_tokens;  ///< bos_token and its like
  std::optional<std::tm> now{};                       ///< for strftime_now(); by default the local time
};

ChatTemplate read_chat_template(const std::filesystem::path& container);

}  // namespace waste::chat
