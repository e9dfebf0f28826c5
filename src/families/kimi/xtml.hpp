#pragma once
// What K3's renderer and parser share.

#include <string>
#include <string_view>

#include "support/strings.hpp"

namespace waste::chat::xtml {

inline constexpr std::string_view open_marker = "<|open|>";
inline constexpr std::string_view close_marker = "<|close|>";
inline constexpr std::string_view separator = "<|sep|>";
inline constexpr std::string_view end_of_message = "<|end_of_msg|>";

/// For the values of attributes. Bodies are never escaped.
inline std::string escape(std::string_view value) {
  return replace_all(replace_all(value, "&", "&amp;"), "\"", "&quot;");
}
inline std::string unescape(std::string_view value) {
  return replace_all(replace_all(value, "&quot;", "\""), "&amp;", "&");
}

}  // namespace waste::chat::xtml
