#include "chat/json_source.hpp"

#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

/// Tells, character by character, whether a JSON text is inside a string.
class StringTracker {
 public:
  bool inside(char c) {
    if (c == '"' && !escaped_) inside_ = !inside_;
    escaped_ = inside_ && !escaped_ && c == '\\';
    return inside_;
  }

 private:
  bool inside_ = false;
  bool escaped_ = false;
};

struct Outline {
  std::vector<std::string_view> values;
  std::size_t length = 0;  ///< 0 if the brackets never close
};

/// Where the top-level values of an object or array lie, judging by brackets alone.
Outline outline_of(std::string_view text) {
  Outline outline;
  StringTracker strings;
  std::size_t depth = 0;
  std::size_t start = 1;
  for (std::size_t at = 0; at < text.size() && outline.length == 0; ++at) {
    const char c = text[at];
    if (strings.inside(c)) continue;
    const bool closes = c == '}' || c == ']';
    if (depth == 1 && (closes || c == ',')) outline.values.push_back(trim(text.substr(start, at - start)));
    if (depth == 1 && (c == ',' || c == ':')) start = at + 1;
    if (c == '{' || c == '[') ++depth;
    if (closes && --depth == 0) outline.length = at + 1;
    if (outline.values.size() > JsonValue::max_values) break;
  }
  return outline;
}

}  // namespace

std::string escape_control_characters(std::string_view text) {
  std::string strict;
  StringTracker strings;
  for (const char c : text) {
    if (strings.inside(c) && static_cast<unsigned char>(c) < 0x20) {
      strict += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      strict += c;
    }
  }
  return strict;
}

std::optional<JsonValue> try_parse_json(std::string_view text) {
  try {
    return JsonValue::parse(escape_control_characters(text), {});
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::vector<SourceItem>> split_json(std::string_view text, JsonValue::Kind kind) {
  const bool object = kind == JsonValue::Kind::object;
  text = trim(text);
  if (!text.starts_with(object ? '{' : '[')) return std::nullopt;
  const Outline outline = outline_of(text);
  const auto whole = try_parse_json(text.substr(0, outline.length));
  if (!whole) return std::nullopt;
  std::vector<SourceItem> items;
  items.reserve(whole->items().size());
  for (std::size_t at = 0; at < whole->items().size(); ++at) {
    items.push_back({object ? whole->keys()[at] : "", whole->items()[at], outline.values[at]});
  }
  return items;
}

}  // namespace waste::chat
