#pragma once
// Requests of either protocol, read into one form. Whatever is wrong with one throws ApiError.

#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/conversation.hpp"
#include "server/field.hpp"
#include "waste/engine.hpp"

namespace waste::server {

enum class Endpoint { chat_completions, completions, messages };

struct Request {
  Endpoint endpoint = Endpoint::chat_completions;
  chat::Conversation conversation;
  std::string prompt;  ///< in place of the conversation, for Endpoint::completions
  /// Without stop strings: the engine would look for them in reasoning and markup too.
  GenerateOptions generate;
  std::vector<std::string> stop_strings;
  std::optional<std::size_t> logprobs;  ///< the alternatives to report beside each token
  bool stream = false;
  bool stream_usage = false;
};

/// Where a request says that an image is.
struct ImageSource {
  Field part;
  std::string_view address;
  bool is_base64 = false;  ///< otherwise a URL or a path
};

struct RequestPolicy {
  std::size_t max_tokens = std::numeric_limits<std::size_t>::max();
  bool thinking = true;
  bool has_efforts = true;  ///< whether the model is told the effort, and so must know the word
  std::function<chat::Attachment(const ImageSource&)> load_image;
};

Request parse_chat_completion(const Field& body, const RequestPolicy& policy);
Request parse_completion(const Field& body, const RequestPolicy& policy);
Request parse_anthropic_message(const Field& body, const RequestPolicy& policy);

// What the protocols have in common.

/// Sampling, the length limit, stop strings and streaming.
Request parse_generation(Endpoint endpoint, const Field& body, const RequestPolicy& policy);
/// The items of `messages`, of which there must be some.
std::vector<Field> message_fields(const Field& body);
/// Loads the image into the conversation, and returns the part that shows it.
chat::Part add_image(const ImageSource& source, const RequestPolicy& policy, chat::Conversation& conversation);
/// Makes the conversation demand a call, and of that tool if one is named.
void require_call(std::string_view tool, chat::Conversation& conversation);

}  // namespace waste::server
