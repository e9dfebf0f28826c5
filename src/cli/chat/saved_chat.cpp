#include "cli/chat/saved_chat.hpp"

#include <algorithm>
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

std::string encode_conversation(const Transcript& transcript) {
  Json entries = Json::array();
  std::string image_bytes;
  for (const Message& message : transcript.messages) {
    Json images = Json::array();
    for (const Image& image : message.images) {
      images.push_back({{"name", image.name}, {"bytes", image.bytes.size()}});
      image_bytes += image.bytes;
    }
    entries.push_back({{"role", message.role}, {"text", message.text}, {"images", images}});
  }
  Json header{{"conversation", conversation_version}, {"messages", entries}};
  if (transcript.turns_dropped > 0) header["turns_dropped"] = transcript.turns_dropped;
  return header.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n' + image_bytes;
}

Transcript decode_conversation(std::string_view note, std::string_view source) {
  const std::size_t line_end = note.find('\n');
  if (line_end == note.npos) fail(ErrorCode::bad_file, "{} was not saved by waste-pipe chat", source);
  try {
    const Json header = parse_json(note.substr(0, line_end), source);
    if (header.at("conversation") != conversation_version) {
      fail(ErrorCode::unsupported, "{} was saved by a newer waste-pipe", source);
    }
    std::string_view image_bytes = note.substr(line_end + 1);
    Transcript transcript;
    for (const Json& entry : header.at("messages")) {
      transcript.messages.push_back(decode_message(entry, image_bytes, source));
    }
    transcript.turns_dropped = std::min(header.value("turns_dropped", std::size_t{0}), transcript.turns());
    return transcript;
  } catch (const Json::exception&) {
    fail(ErrorCode::bad_file, "{} was not saved by waste-pipe chat", source);
  }
}

}  // namespace waste::cli
