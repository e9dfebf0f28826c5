#include "chat/reply_parser.hpp"

#include <fmt/format.h>

#include <utility>

#include "chat/json_source.hpp"

namespace waste::chat {

ReplyDelta ReplyParser::feed(Token token) {
  if (vocabulary_.is_control(token)) {
    flush_text();
    on_control(vocabulary_.bytes(token));
  } else {
    std::string text;
    characters_.feed(vocabulary_.bytes(token), text);
    if (!text.empty()) on_text(text);
  }
  return std::exchange(delta_, {});
}

ReplyDelta ReplyParser::finish() {
  flush_text();
  on_finish();
  return std::exchange(delta_, {});
}

void ReplyParser::flush_text() {
  std::string text;
  characters_.flush(text);
  if (!text.empty()) on_text(text);
}

std::optional<ToolCall> parse_json_call(std::string_view json) {
  const auto members = split_json(json, JsonValue::Kind::object);
  if (!members) return std::nullopt;
  ToolCall call{.arguments = "{}"};
  for (const auto& [key, value, source] : *members) {
    if (key == "name" && value.is_string()) call.name = value.text();
    if (key == "arguments") call.arguments = value.is_string() ? std::string_view(value.text()) : source;
  }
  return call.name.empty() ? std::nullopt : std::optional(call);
}

std::string format_json_call(const ToolCall& call) {
  return fmt::format(R"({{"name": {}, "arguments": {}}})", JsonValue(call.name).dump(),
                     call.arguments.empty() ? "{}" : call.arguments);
}

}  // namespace waste::chat
