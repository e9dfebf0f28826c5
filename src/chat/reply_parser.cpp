#include "chat/reply_parser.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "support/json_items.hpp"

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
  const auto members = object_items(json);
  if (!members) return std::nullopt;
  ToolCall call{.arguments = "{}"};
  for (const JsonItem& item : *members) {
    if (item.key == "name" && item.type == "string") call.name = item.text();
    if (item.key == "arguments") call.arguments = item.text();
  }
  return call.name.empty() ? std::nullopt : std::optional(call);
}

std::string format_json_call(const ToolCall& call) {
  return fmt::format(R"({{"name": {}, "arguments": {}}})", write_json(call.name),
                     call.arguments.empty() ? "{}" : call.arguments);
}

}  // namespace waste::chat
