#include "chat/reply/call_reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "chat/reply/marked_text.hpp"
#include "support/json_items.hpp"
#include "support/strings.hpp"

namespace waste::chat {
namespace {

constexpr std::size_t not_found = std::string_view::npos;

/// Removes white space and then `marker` from the front of `text`, if they are there.
bool skip_marker(std::string_view& text, std::string_view marker) {
  if (marker.empty()) return true;
  const std::string_view rest = text.substr(std::min(text.size(), text.find_first_not_of(ascii_whitespace)));
  if (!rest.starts_with(marker)) return false;
  text = rest.substr(marker.size());
  return true;
}

/// Removes all up to the end of the first `marker`, and returns what came before it.
std::optional<std::string_view> take_until(std::string_view& text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  if (at == not_found) return std::nullopt;
  return std::exchange(text, text.substr(at + marker.size())).substr(0, at);
}

std::string json_member(std::string_view key, std::string_view json) {
  return fmt::format("{}: {}", write_json(spelled_out(key)), json);
}

std::string json_object(const std::vector<std::string>& members) {
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

/// What follows the bracket that closes a list or an object of `text`, given its last item.
std::string_view after_items(std::string_view text, const JsonItem& last) {
  text.remove_prefix(static_cast<std::size_t>(last.source.data() - text.data()) + last.source.size());
  return trim(text.substr(text.find_first_of("]}") + 1));
}

ReadCalls read_json_calls(std::string_view text) {
  ReadCalls read;
  const auto list = array_items(text);
  for (const JsonItem& item : list.value_or(std::vector<JsonItem>{{.source = text}})) {
    const auto members = object_items(item.source).value_or(std::vector<JsonItem>());
    ToolCall call{.arguments = "{}"};
    for (const JsonItem& field : members) {
      if (field.key == "name" && field.type == "string") call.name = field.text();
      if (field.key == "arguments" || field.key == "parameters") call.arguments = field.text();
    }
    if (call.name.empty()) {
      read.rest += item.source;
      continue;
    }
    read.calls.push_back(std::move(call));
    if (!list) read.rest += after_items(text, members.back());
  }
  if (list && !list->empty()) read.rest += after_items(text, list->back());
  return read;
}

/// Reads the arguments that follow a call's name, as a JSON object. Each way gives nothing if they are malformed.
class ArgumentReader {
 public:
  ArgumentReader(std::string_view text, const CallSyntax& syntax) : text_(text), syntax_(syntax) {}

  std::optional<std::string> pairs(const ValueSchema& schema) {
    std::vector<std::string> members;
    while (!trim(text_).empty()) {
      const auto key = skip_marker(text_, syntax_.key_open) ? take_until(text_, syntax_.key_end) : std::nullopt;
      if (!key) return std::nullopt;
      const bool is_flagged = !syntax_.json_value_open.empty();
      const bool is_json = is_flagged && skip_marker(text_, syntax_.json_value_open);
      const auto value = is_json || skip_marker(text_, syntax_.value_open) ? take_value() : std::nullopt;
      if (!value) return std::nullopt;
      const std::string json = !is_flagged                         ? schema.property(trim(*key)).typed(*value)
                               : is_json && try_parse_json(*value) ? escape_control_characters(trim(*value))
                                                                   : write_json(*value);
      members.push_back(json_member(trim(*key), json));
    }
    return json_object(members);
  }

  std::optional<std::string> nested_tags(const ValueSchema& schema) {
    auto json = children(schema, false, 0);
    return trim(text_).empty() ? json : std::nullopt;
  }

  std::optional<std::string> braces() {
    std::string json = "{";
    std::string open_brackets = "{";
    bool at_key = true;
    while (!open_brackets.empty() && !trim(text_).empty()) {
      if (skip_marker(text_, syntax_.quote)) {
        const auto content = take_until(text_, syntax_.quote);
        if (!content) return std::nullopt;
        json += write_json(spelled_out(*content));
        at_key = false;
      } else if (std::exchange(at_key, false) && !trim(text_).starts_with('}')) {
        const auto key = take_until(text_, ":");
        if (!key) return std::nullopt;
        json += json_member(trim(*key), "");
      } else {
        const char next = std::exchange(text_, text_.substr(1)).front();
        json += next;
        if (next == ',') json += ' ';
        if (next == '{' || next == '[') open_brackets += next;
        if (next == '}' || next == ']') open_brackets.pop_back();
        at_key = next == '{' || (next == ',' && open_brackets.back() == '{');
      }
    }
    return trim(text_).empty() && try_parse_json(json) ? std::optional(json) : std::nullopt;
  }

 private:
  /// A value may spell its own closing marker, so that counts only before another key or the end.
  std::optional<std::string> take_value() {
    const std::string& close = syntax_.value_close;
    for (std::size_t at = text_.find(close); at != not_found; at = text_.find(close, at + 1)) {
      const std::string_view rest = trim(text_.substr(at + close.size()));
      if (!rest.empty() && !rest.starts_with(syntax_.key_open)) continue;
      std::string_view value = std::exchange(text_, rest).substr(0, at);
      if (value.starts_with(syntax_.padding)) value.remove_prefix(syntax_.padding.size());
      if (value.ends_with(syntax_.padding)) value.remove_suffix(syntax_.padding.size());
      return spelled_out(value);
    }
    return std::nullopt;
  }

  bool at_opening_tag() const {
    std::string_view rest = text_;
    return skip_marker(rest, syntax_.key_open) && !rest.starts_with('/');
  }

  /// A run of elements, which make a list if they are all <item> and `may_be_list`.
  std::optional<std::string> children(const ValueSchema& schema, bool may_be_list, std::size_t depth) {
    constexpr std::size_t deepest = 64;
    std::vector<std::string> members;
    std::vector<std::string> items;
    while (at_opening_tag()) {
      skip_marker(text_, syntax_.key_open);
      const auto key = take_until(text_, syntax_.key_end);
      if (!key || depth == deepest) return std::nullopt;
      const bool is_item = may_be_list && *key == "item";
      const auto value = element(is_item ? schema.item() : schema.property(*key), *key, depth);
      if (!value) return std::nullopt;
      members.push_back(json_member(*key, *value));
      if (is_item) items.push_back(*value);
    }
    if (!may_be_list || items.size() < members.size()) return json_object(members);
    return fmt::format("[{}]", fmt::join(items, ", "));
  }

  std::optional<std::string> element(const ValueSchema& schema, std::string_view key, std::size_t depth) {
    const std::string close = fmt::format("{}/{}{}", syntax_.key_open, key, syntax_.key_end);
    if (at_opening_tag()) {
      auto json = children(schema, !schema.names("object"), depth + 1);
      return skip_marker(text_, close) ? json : std::nullopt;
    }
    const auto value = take_until(text_, close);
    if (!value) return std::nullopt;
    if (value->empty() && schema.names("array")) return "[]";
    if (value->empty() && schema.names("object")) return "{}";
    return schema.typed(spelled_out(*value));
  }

  std::string_view text_;
  const CallSyntax& syntax_;
};

/// Removes the name and its markers from `body`. Empty if there is none.
std::string take_name(std::string_view& body, const CallSyntax& syntax) {
  std::string_view name;
  if (syntax.body == CallBody::channels) {
    name = take_until(body, syntax.name_end).value_or("");
    take_until(name, syntax.name_open);
    std::size_t length = 0;
    while (length < name.size() && name[length] != ' ' && mark_length(name.substr(length)) == 0) ++length;
    name = name.substr(0, length);
  } else if (syntax.name_end.empty()) {
    name = body.substr(0, body.find(syntax.key_open));
    body.remove_prefix(name.size());
  } else if (skip_marker(body, syntax.name_open)) {
    name = take_until(body, syntax.name_end).value_or("");
  }
  name = trim(name);
  if (syntax.ids == CallIds::numbered) name = name.substr(0, name.rfind(':'));
  if (name.starts_with(syntax.name_prefix)) name.remove_prefix(syntax.name_prefix.size());
  return has_mark(name) || name.find_first_of("\n{") != not_found ? "" : std::string(name);
}

}  // namespace

ReadCalls read_calls(std::string_view body, bool is_closed, const CallSyntax& syntax, const ToolSchemas& schemas) {
  if (syntax.body == CallBody::json_call) {
    ReadCalls read = read_json_calls(spelled_out(body));
    const bool is_other_json = syntax.is_bare && !read.calls.empty() && !schemas.contains(read.calls[0].name);
    return is_other_json ? ReadCalls() : read;
  }
  const std::string name = take_name(body, syntax);
  if (name.empty()) return {};
  body = trim(body);
  if (!syntax.arguments_end.empty() && body.ends_with(syntax.arguments_end)) {
    body.remove_suffix(syntax.arguments_end.size());
    is_closed = true;
  }
  // JSON shows by itself that it was cut short. Pairs would pass for a whole call with fewer arguments.
  ArgumentReader reader(body, syntax);
  std::optional<std::string> arguments;
  if (syntax.body == CallBody::json || syntax.body == CallBody::channels) {
    arguments = spelled_out(body);
  } else if (syntax.body == CallBody::braces) {
    arguments = reader.braces();
  } else if (is_closed) {
    const ValueSchema schema(schemas, name);
    arguments = syntax.body == CallBody::pairs ? reader.pairs(schema) : reader.nested_tags(schema);
  }
  if (!arguments) return {};
  return {.calls = {{"", name, std::move(*arguments)}}};
}

}  // namespace waste::chat
