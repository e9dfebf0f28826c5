#include "server/content.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "support/base64.hpp"
#include "support/strings.hpp"
#include "support/utf8.hpp"

namespace waste::server {
namespace {

/// Past the `key=value;` pairs that `text` starts with. A gateway may have run the next block on after them.
std::string_view after_billing_pairs(std::string_view text) {
  while (true) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
    const std::size_t end = std::min(text.size(), text.find_first_of("; \r\n"));
    if (text.substr(0, end).find('=') == text.npos) return text;
    text.remove_prefix(end + (text.substr(end).starts_with(';') ? 1 : 0));
  }
}

std::string without_billing_lines(std::string_view text) {
  constexpr std::string_view opening = "x-anthropic-billing-header:";
  std::string kept;
  while (!text.empty()) {
    const std::size_t indent = std::min(text.size(), text.find_first_not_of(" \t"));
    if (ascii_lower(text.substr(indent, opening.size())) == opening) {
      text = after_billing_pairs(text.substr(indent + opening.size()));
      text.remove_prefix(std::min(text.size(), text.find_first_not_of("\r\n")));
    } else {
      const std::size_t line = std::min(text.size() - 1, text.find('\n')) + 1;
      kept += text.substr(0, line);
      text.remove_prefix(line);
    }
  }
  return kept;
}

bool is_image_type(std::string_view type) {
  return type == "image" || type == "image_url" || type == "input_image" || type == "computer_screenshot";
}

void append_image_part(Message& message, const Field& part, const RequestPolicy& policy, UnusableImage unusable) {
  const Field image = part.first_of({"image_url", "image", "source"}).or_else(part);
  if (image.is(Field::Type::string)) return append_image(message, {part, image.string()}, policy, unusable);
  if (const Field address = image.first_of({"url", "path"})) {
    return append_image(message, {part, address.string()}, policy, unusable);
  }
  if (image["data"]) return append_image(message, {part, image["data"].string(), true}, policy, unusable);
  if (unusable == UnusableImage::refuse) image.refuse("needs a url, a path or data");
  append_text(message, placeholder("an image"));
}

/// The content of a file sent as base64 or a data: URL, if it is text.
std::optional<std::string> text_of_file(std::string_view data) {
  if (data.starts_with("data:")) data.remove_prefix(data.find(',') + 1);
  auto bytes = decode_base64(data);
  const bool is_text = bytes && !bytes->empty() && !bytes->starts_with("%PDF") &&
                       bytes->find('\0') == std::string::npos && is_valid_utf8(*bytes);
  return is_text ? std::move(bytes) : std::nullopt;
}

/// OpenAI's files, and Anthropic's documents.
void append_file(Message& message, const Field& part, const RequestPolicy& policy, UnusableImage unusable) {
  const Field file = part.first_of({"file", "source"}).or_else(part);
  const std::string name = part["title"].or_else(file["filename"]).string_or_empty();
  const Field data = file.first_of({"file_data", "data"});
  if (data && data.string().starts_with("data:image/")) {
    return append_image(message, {part, data.string()}, policy, unusable);
  }
  std::optional<std::string> text;
  if (data) text = file["type"].json() == "text" ? data.string() : text_of_file(data.string());
  if (!text && !file["content"]) {
    return append_text(message, placeholder(name.empty() ? "a file" : fmt::format("the file {}", name)));
  }
  append_text(message, name);
  append_text(message, part["context"].string_or_empty());
  text ? append_text(message, *text) : append_content(message, file["content"], policy);
}

}  // namespace

void append_text(Message& message, std::string_view text) {
  std::string added = message.role == "system" ? without_billing_lines(text) : std::string(text);
  if (added.empty()) return;
  const std::string_view before = message.parts.empty() ? std::string_view() : message.parts.back().text;
  if (!before.empty() && ascii_whitespace.find(before.back()) == before.npos && !added.starts_with('\n')) {
    added.insert(added.begin(), '\n');
  }
  message.parts.push_back({.text = std::move(added)});
}

std::string placeholder(std::string_view what) { return fmt::format("[{} that cannot be shown here]", what); }

void append_image(Message& message, const ImageSource& source, const RequestPolicy& policy, UnusableImage unusable) {
  try {
    Part part;
    part.image = policy.load_image(source);
    message.parts.push_back(std::move(part));
  } catch (const ApiError& error) {
    if (error.status() != 400 || unusable == UnusableImage::refuse) throw;
    append_text(message, placeholder("an image"));
  }
}

void append_content(Message& message, const Field& content, const RequestPolicy& policy, UnusableImage unusable) {
  for (const Field& part : content.one_or_more()) append_part(message, part, policy, unusable);
}

void append_part(Message& message, const Field& part, const RequestPolicy& policy, UnusableImage unusable) {
  if (part.is(Field::Type::string)) return append_text(message, part.string());
  const std::string type = part["text"] ? part["type"].string_or_empty() : part["type"].string();
  if (is_image_type(type)) return append_image_part(message, part, policy, unusable);
  if (type == "file" || type == "input_file" || type == "document") return append_file(message, part, policy, unusable);
  if (type == "text" || type == "input_text" || type == "output_text" || part["text"]) {
    return append_text(message, part["text"].string());
  }
  if (type == "refusal") return append_text(message, part["refusal"].string());
  if (type == "tool_reference") {
    return append_text(message, fmt::format("[the tool {} can be called]", part["tool_name"].string()));
  }
  if (type == "search_result" || type == "web_search_result") {
    append_text(message, part["title"].string_or_empty());
    append_text(message, part.first_of({"source", "url"}).string_or_empty());
    return append_content(message, part["content"], policy);
  }
  append_text(message, placeholder(fmt::format("content of type {}", type)));
}

void append_result(Message& message, const Field& result, const RequestPolicy& policy) {
  const auto is_part = [](const Field& item) {
    return member(item.json(), "type").is_string() || member(item.json(), "text").is_string();
  };
  const bool is_parts = result.is(Field::Type::array) && std::ranges::all_of(result.items(), [&](const Field& item) {
                          return item.is(Field::Type::string) || is_part(item);
                        });
  const bool is_one_part = member(result.json(), "type").is_string() &&
                           (result["type"].json() == "text" || is_image_type(result["type"].string()));
  if (!result || result.is(Field::Type::string) || is_parts || is_one_part) {
    return append_content(message, result, policy);
  }
  append_text(message, write_json(result.json(), JsonStyle::spaced));
}

void require_content(const Field& content, std::string_view role) {
  if (!content) content.refuse("is required");
  if (content.is(Field::Type::string)) return;
  if (!content.is(Field::Type::array)) content.refuse("must be a string or an array of parts");
  if (role == "user" && content.json().empty()) content.refuse("must not be empty");
}

}  // namespace waste::server
