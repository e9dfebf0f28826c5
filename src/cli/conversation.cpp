#include "cli/conversation.hpp"

#include <nlohmann/json.hpp>

#include "support/fail.hpp"
#include "support/json.hpp"

namespace waste::cli {
namespace {

constexpr int conversation_version = 1;

Message decode_message(const Json& entry, std::string_view& image_bytes, std::string_view source) {
  Message message{entry.at("role").get<std::string>(), entry.at("text").get<std::string>(), {}};
  for (const Json& image : entry.at("images")) {
    const auto size = image.at("bytes").get<std::size_t>();
    if (size > image_bytes.size()) fail(ErrorCode::bad_file, "{} ends inside an image", source);
    message.images.push_back({image.at("name").get<std::string>(), std::string(image_bytes.substr(0, size))});
    image_bytes.remove_prefix(size);
  }
  return message;
}

}  // namespace

Prompt raw_prompt(const Tokenizer& tokenizer, std::span<const Message> messages) {
  Prompt prompt;
  const auto append = [&](const std::vector<Token>& tokens) {
    prompt.tokens.insert(prompt.tokens.end(), tokens.begin(), tokens.end());
  };
  for (const Message& message : messages) {
    for (const Image& image : message.images) {
      append(tokenizer.encode_image(image));
      prompt.images.push_back(image);
    }
    const std::size_t before = prompt.boundaries.empty() ? 0 : prompt.boundaries.back();
    append(tokenizer.encode_markup(message.text));
    if (prompt.tokens.size() > before) prompt.boundaries.push_back(prompt.tokens.size());
  }
  return prompt;
}

Prompt continuing(const Tokenizer& tokenizer, const Prompt& computed, Prompt wanted) {
  const std::string computed_text = tokenizer.decode(computed.tokens);
  std::string text;
  std::size_t covered = 0;
  while (text.size() < computed_text.size() && covered < wanted.tokens.size()) {
    text += tokenizer.decode({&wanted.tokens[covered++], 1});
  }
  if (text != computed_text) return wanted;

  Prompt joined{computed.tokens, std::move(wanted.images), computed.boundaries};
  joined.tokens.insert(joined.tokens.end(), wanted.tokens.begin() + covered, wanted.tokens.end());
  for (const std::size_t boundary : wanted.boundaries) {
    if (boundary > covered) joined.boundaries.push_back(boundary - covered + computed.tokens.size());
  }
  return joined;
}

std::string encode_conversation(std::span<const Message> messages) {
  Json entries = Json::array();
  std::string image_bytes;
  for (const Message& message : messages) {
    Json images = Json::array();
    for (const Image& image : message.images) {
      images.push_back({{"name", image.name}, {"bytes", image.bytes.size()}});
      image_bytes += image.bytes;
    }
    entries.push_back({{"role", message.role}, {"text", message.text}, {"images", images}});
  }
  const Json header{{"conversation", conversation_version}, {"messages", entries}};
  return header.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n' + image_bytes;
}

std::vector<Message> decode_conversation(std::string_view note, std::string_view source) {
  const std::size_t line_end = note.find('\n');
  if (line_end == note.npos) fail(ErrorCode::bad_file, "{} was not saved by waste-pipe chat", source);
  try {
    const Json header = parse_json(note.substr(0, line_end), source);
    if (header.at("conversation") != conversation_version) {
      fail(ErrorCode::unsupported, "{} was saved by a newer waste-pipe", source);
    }
    std::string_view image_bytes = note.substr(line_end + 1);
    std::vector<Message> messages;
    for (const Json& entry : header.at("messages")) messages.push_back(decode_message(entry, image_bytes, source));
    return messages;
  } catch (const Json::exception&) {
    fail(ErrorCode::bad_file, "{} was not saved by waste-pipe chat", source);
  }
}

}  // namespace waste::cli
