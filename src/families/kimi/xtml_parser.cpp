// K3's replies: a stack of open elements, starting inside the one that the prompt opened.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "chat/reply/partial_json.hpp"
#include "families/chat_formats.hpp"
#include "families/kimi/xtml.hpp"
#include "support/json_items.hpp"

namespace waste::chat {
namespace {

struct Element {
  std::string name;
  std::map<std::string, std::string> attributes;
  std::string body;  ///< of an argument or json; of a call, its members so far
  std::optional<std::string> json;

  std::string attribute(const std::string& key) const { return attributes.contains(key) ? attributes.at(key) : ""; }
};

/// Removes and returns the text before the first of `ends`, and removes that too.
std::string_view take_until(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

Element parse_header(std::string_view header) {
  header = trim(header);
  Element element{.name = std::string(take_until(header, ascii_whitespace))};
  while (!header.empty()) {
    const std::string_view key = trim(take_until(header, "="));
    const bool quoted = header.starts_with('"');
    header.remove_prefix(quoted ? 1 : 0);
    element.attributes[std::string(key)] = xtml::unescape(take_until(header, quoted ? "\"" : " "));
  }
  return element;
}

/// Keeps the model's own spelling where that is JSON, so that the call renders to the same tokens as history.
std::string argument_json(const std::string& type, const std::string& body) {
  if (type == "null") return "null";
  const std::string_view value = trim(body);
  if (type == "boolean" && (ascii_lower(value) == "true" || ascii_lower(value) == "false")) return ascii_lower(value);
  if (type == "string" || type == "boolean" || !try_parse_json(value)) return write_json(body);
  return escape_control_characters(value);
}

class XtmlParser final : public ReplyParser {
 public:
  XtmlParser(const text::Vocabulary& vocabulary, bool thinking)
      : ReplyParser(vocabulary), open_{{.name = "message"}, {.name = thinking ? "think" : "response"}} {}

  std::vector<ToolCall> calls_begun() const override {
    const auto call = std::ranges::find(open_, "call", &Element::name);
    if (call == open_.end() || call->attribute("tool").empty()) return {};
    const Element& inner = open_.back();
    std::string arguments = call->body.empty() ? "" : fmt::format("{{{}", call->body);
    if (call->json || inner.name == "json") {
      arguments = unclosed_json(call->json.value_or(inner.body));
    } else if (inner.name == "argument" && inner.attributes.contains("key") && inner.attribute("type") == "string") {
      arguments += fmt::format("{}{}: {}", arguments.empty() ? "{" : ", ", write_json(inner.attribute("key")),
                               unclosed_string(inner.body));
    }
    return {{call->attribute("id"), call->attribute("tool"), std::move(arguments)}};
  }

 private:
  enum class Header { none, opening, closing };

  void on_text(std::string_view text) override {
    const std::string_view inside = open_.empty() ? std::string_view() : open_.back().name;
    if (over_) return;
    if (header_kind_ != Header::none) {
      header_ += text;
    } else if (inside == "think") {
      delta_.reasoning += text;
    } else if (inside == "argument" || inside == "json") {
      open_.back().body += text;
    } else if (inside != "tools" && inside != "call") {
      delta_.content += text;
    }
  }

  void on_control(std::string_view marker) override {
    if (over_) return;
    if (marker == xtml::open_marker || marker == xtml::close_marker) {
      header_kind_ = marker == xtml::open_marker ? Header::opening : Header::closing;
      header_.clear();
    } else if (marker == xtml::separator) {
      if (header_kind_ == Header::opening) open_.push_back(parse_header(header_));
      if (header_kind_ == Header::closing) close(parse_header(header_).name);
      header_kind_ = Header::none;
    } else if (marker == xtml::end_of_message) {
      on_finish();
    }
  }

  void on_finish() override {
    while (!open_.empty()) pop();
    over_ = true;
  }

  Element* innermost(std::string_view name) {
    const auto found = std::find_if(open_.rbegin(), open_.rend(), [&](const Element& e) { return e.name == name; });
    return found == open_.rend() ? nullptr : &*found;
  }

  void close(std::string_view name) {
    if (open_.empty()) return;
    const Element* element = name.empty() ? &open_.back() : innermost(name);
    if (element == nullptr) return;
    for (const std::size_t depth = element - open_.data(); open_.size() > depth;) pop();
  }

  void pop() {
    Element element = std::move(open_.back());
    open_.pop_back();
    auto& attributes = element.attributes;
    if (element.name == "call") delta_.call_ended = true;
    if (element.name == "call" && !attributes["tool"].empty()) {
      delta_.calls.push_back({attributes["id"], attributes["tool"], element.json.value_or("{" + element.body + "}")});
    }
    Element* call = innermost("call");
    if (call == nullptr) return;
    if (element.name == "json") call->json = element.body;
    if (element.name == "argument" && attributes.contains("key")) {
      if (!call->body.empty()) call->body += ", ";
      call->body += write_json(attributes["key"]) + ": " + argument_json(attributes["type"], element.body);
    }
  }

  std::vector<Element> open_;
  Header header_kind_ = Header::none;
  std::string header_;
  bool over_ = false;
};

}  // namespace

std::unique_ptr<ReplyParser> make_xtml_parser(const text::Vocabulary& vocabulary, bool thinking) {
  return std::make_unique<XtmlParser>(vocabulary, thinking);
}

}  // namespace waste::chat
