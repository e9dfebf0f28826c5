#pragma once

#include <string>
#include <string_view>

namespace waste {

inline constexpr std::string_view ascii_whitespace = " \t\r\n";

/// `text` without `characters` at either end.
inline std::string_view trim(std::string_view text, std::string_view characters = ascii_whitespace) {
  text = text.substr(0, text.find_last_not_of(characters) + 1);
  return text.substr(text.empty() ? 0 : text.find_first_not_of(characters));
}

inline std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    replaced.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return replaced.append(text);
}

inline std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

}  // namespace waste
