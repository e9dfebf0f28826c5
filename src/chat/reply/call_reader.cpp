#include "chat/reply/call_reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "chat/reply/marked_text.hpp"
#include "chat/reply/partial_json.hpp"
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

/// `text` without an end that is, or may become, `marker`.
std::string_view before_possible(std::string_view text, std::string_view marker) {
  for (std::size_t length = std::min(text.size(), marker.size()); length > 0; --length) {
    if (text.ends_with(marker.substr(0, length))) return text.substr(0, text.size() - length);
  }
  return text;
}

bool is_arguments_key(std::string_view key) { return key == "arguments" || key == "parameters"; }

/// It has no name if `members` make no call.
ToolCall json_call(const std::vector<JsonItem>& members) {
  ToolCall call{.arguments = "{}"};
  for (const JsonItem& field : members) {
    if (field.key == "name" && field.type == "string") call.name = field.text();
    if (is_arguments_key(field.key)) call.arguments = field.text();
  }
  return call;
}

/// Removes the whole calls from the start of a list that lacks its end.
std::vector<ToolCall> take_listed_calls(std::string_view& text) {
  std::vector<ToolCall> calls;
  while (skip_marker(text, calls.empty() ? "[" : ",")) {
    const std::size_t length = json_length(text);
    if (length == not_found) break;
    ToolCall call = json_call(object_items(text.substr(0, length)).value_or(std::vector<JsonItem>()));
    if (call.name.empty()) break;
    calls.push_back(std::move(call));
    text.remove_prefix(length);
  }
  return calls;
}

ReadCalls read_json_calls(std::string_view text, bool is_closed) {
  ReadCalls read;
  const auto list = array_items(text);
  if (!list && !is_closed && trim(text).starts_with('[')) {
    read.calls = take_listed_calls(text);
    read.rest = trim(text);
    return read;
  }
  for (const JsonItem& item : list.value_or(std::vector<JsonItem>{{.source = text}})) {
    const auto members = object_items(item.source).value_or(std::vector<JsonItem>());
    ToolCall call = json_call(members);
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

/// The name and the beginning of the arguments, of an object that need not be whole.
ToolCall json_call_begun(std::string_view text) {
  ToolCall call;
  for (bool is_first = true; skip_marker(text, is_first ? "{" : ","); is_first = false) {
    const std::size_t key_length = json_length(text);
    if (key_length == not_found) break;
    const std::string_view key = trim(trim(text.substr(0, key_length)), "\"");
    text.remove_prefix(key_length);
    if (!skip_marker(text, ":")) break;
    if (is_arguments_key(key))
      call.arguments = unclosed_json(text.substr(std::min(text.size(), text.find_first_not_of(ascii_whitespace))));
    const std::size_t length = json_length(text);
    if (length == not_found) break;
    if (const auto name = key == "name" ? try_parse_json(text.substr(0, length)) : std::nullopt;
        name && name->is_string()) {
      call.name = name->get<std::string>();
    }
    text.remove_prefix(length);
  }
  return call;
}

/// Reads the arguments that follow a call's name, as a JSON object. Each way gives nothing if they are malformed or
/// unfinished, and begun() then has what came before that.
class ArgumentReader {
 public:
  /// `may_grow`: more of the text is to come.
  ArgumentReader(std::string_view text, const CallSyntax& syntax, bool may_grow)
      : text_(text), syntax_(syntax), may_grow_(may_grow) {}

  /// It lacks at least the closing brace.
  const std::string& begun() const { return begun_; }

  std::optional<std::string> pairs(const ValueSchema& schema) {
    while (!trim(text_).empty()) {
      const auto key = skip_marker(text_, syntax_.key_open) ? take_until(text_, syntax_.key_end) : std::nullopt;
      if (!key) return std::nullopt;
      const bool is_flagged = !syntax_.json_value_open.empty();
      const bool is_json = is_flagged && skip_marker(text_, syntax_.json_value_open);
      if (!is_json && !skip_marker(text_, syntax_.value_open)) return std::nullopt;
      const ValueSchema type = schema.property(trim(*key));
      const auto value = take_value();
      if (!value) {
        if (is_flagged ? !is_json : type.is_only_string())
          begin_string(trim(*key), syntax_.value_close, syntax_.padding);
        return std::nullopt;
      }
      add_member(trim(*key), !is_flagged                         ? type.typed(*value)
                             : is_json && try_parse_json(*value) ? escape_control_characters(trim(*value))
                                                                 : write_json(*value));
    }
    return begun_ + "}";
  }

  std::optional<std::string> nested_tags(const ValueSchema& schema) {
    while (at_opening_tag()) {
      skip_marker(text_, syntax_.key_open);
      const auto key = take_until(text_, syntax_.key_end);
      if (!key) return std::nullopt;
      const ValueSchema type = schema.property(*key);
      const bool is_text = !at_opening_tag() && !syntax_.key_open.starts_with(trim(text_));
      const auto value = element(type, *key, 0);
      if (!value) {
        if (is_text && type.is_only_string()) begin_string(*key, closing_tag(*key), {});
        return std::nullopt;
      }
      add_member(*key, *value);
    }
    return trim(text_).empty() ? std::optional(begun_ + "}") : std::nullopt;
  }

  std::optional<std::string> braces() {
    std::string& json = begun_;
    std::string open_brackets = "{";
    bool at_key = true;
    while (!open_brackets.empty() && !trim(text_).empty()) {
      if (skip_marker(text_, syntax_.quote)) {
        const auto content = take_until(text_, syntax_.quote);
        if (!content) {
          json += unclosed_string(spelled_out(text_));
          return std::nullopt;
        }
        json += write_json(spelled_out(*content));
        at_key = false;
      } else if (std::exchange(at_key, false) && !trim(text_).starts_with('}')) {
        const auto key = take_until(text_, ":");
        if (!key) return std::nullopt;
        json += json_member(trim(*key), "");
      } else {
        const char next = std::exchange(text_, text_.substr(1)).front();
        if (next == '{' || next == '[') open_brackets += next;
        if (next == '}' || next == ']') open_brackets.pop_back();
        if (open_brackets.empty() && next != '}') return std::nullopt;
        if (!open_brackets.empty()) json += next;
        if (next == ',') json += ' ';
        at_key = next == '{' || (next == ',' && open_brackets.back() == '{');
      }
    }
    const bool is_whole = open_brackets.empty() && trim(text_).empty() && try_parse_json(json + "}");
    return is_whole ? std::optional(json + "}") : std::nullopt;
  }

 private:
  void add_member(std::string_view key, std::string_view json) {
    if (begun_.size() > 1) begun_ += ", ";
    begun_ += json_member(key, json);
  }

  /// Adds what is sure of a string that starts the text and has not ended.
  void begin_string(std::string_view key, const std::string& close, const std::string& padding) {
    std::string_view value = before_possible(text_.substr(0, text_.find(close)), padding + close);
    value = before_possible(before_possible(value, close), padding);
    if (value.starts_with(padding)) value.remove_prefix(padding.size());
    add_member(key, unclosed_string(spelled_out(value)));
  }

  std::string closing_tag(std::string_view key) const {
    return fmt::format("{}/{}{}", syntax_.key_open, key, syntax_.key_end);
  }

  /// A value may spell its own closing marker, so that counts only before another key or the end.
  std::optional<std::string> take_value() {
    const std::string& close = syntax_.value_close;
    for (std::size_t at = text_.find(close); at != not_found; at = text_.find(close, at + 1)) {
      const std::string_view rest = trim(text_.substr(at + close.size()));
      if (rest.empty() ? may_grow_ : !rest.starts_with(syntax_.key_open)) continue;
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
    const std::string close = closing_tag(key);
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
  bool may_grow_;
  std::string begun_ = "{";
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

ToolCall named_call_begun(std::string_view body, const CallSyntax& syntax, const ToolSchemas& schemas) {
  const bool has_whole_name = !syntax.name_end.empty() || body.find(syntax.key_open) != not_found;
  ToolCall call{.name = has_whole_name ? take_name(body, syntax) : ""};
  body = trim(body);
  if (syntax.body == CallBody::json || syntax.body == CallBody::channels) {
    call.arguments = unclosed_json(spelled_out(body));
    return call;
  }
  ArgumentReader reader(before_possible(body, has_mark(syntax.quote) ? "" : syntax.quote), syntax, true);
  const ValueSchema schema(schemas, call.name);
  if (syntax.body == CallBody::braces) reader.braces();
  if (syntax.body == CallBody::pairs) reader.pairs(schema);
  if (syntax.body == CallBody::nested_tags) reader.nested_tags(schema);
  call.arguments = reader.begun();
  return call;
}

}  // namespace

std::vector<ToolCall> read_calls_begun(std::string_view body, const CallSyntax& syntax, const ToolSchemas& schemas) {
  std::vector<ToolCall> calls;
  if (syntax.body == CallBody::json_call) {
    const std::string spelt = spelled_out(body);
    std::string_view text = spelt;
    calls = take_listed_calls(text);
    calls.push_back(json_call_begun(text));
  } else {
    calls.push_back(named_call_begun(body, syntax, schemas));
  }
  calls.erase(std::ranges::find_if(calls, [&](const ToolCall& call) { return !schemas.contains(call.name); }),
              calls.end());
  return calls;
}

ReadCalls read_calls(std::string_view body, bool is_closed, const CallSyntax& syntax, const ToolSchemas& schemas) {
  if (syntax.body == CallBody::json_call) return read_json_calls(spelled_out(body), is_closed);
  const std::string name = take_name(body, syntax);
  if (name.empty()) return {};
  body = trim(body);
  if (!syntax.arguments_end.empty() && body.ends_with(syntax.arguments_end)) {
    body.remove_suffix(syntax.arguments_end.size());
    is_closed = true;
  }
  // JSON shows by itself that it was cut short. Pairs would pass for a whole call with fewer arguments.
  ArgumentReader reader(body, syntax, false);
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
