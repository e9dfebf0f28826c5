#include "chat/reply/partial_json.hpp"

#include <nlohmann/json.hpp>

#include "support/ordered_json.hpp"
#include "support/strings.hpp"

namespace waste::chat {

std::size_t json_length(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = text.find_first_not_of(ascii_whitespace); at < text.size(); ++at) {
    const char c = text[at];
    if (in_string) {
      if (c == '\\') ++at;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth == 0) {
      break;
    } else if (c == '}' || c == ']') {
      --depth;
    }
    if (depth == 0 && !in_string) return at + 1;
  }
  return std::string_view::npos;
}

std::string unclosed_json(std::string_view text) {
  if (!trim(text).starts_with('{')) return {};
  const std::size_t length = json_length(text);
  return std::string(length == text.npos ? text : text.substr(0, length - 1));
}

std::string unclosed_string(std::string_view content) {
  std::string json = write_json(content);
  json.pop_back();
  return json;
}

}  // namespace waste::chat
