#pragma once
// Requests of either protocol, read into one form. Whatever is wrong with one throws ApiError.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/field.hpp"
#include "waste/engine.hpp"

namespace waste::server {

enum class Endpoint { chat_completions, completions, messages };

struct Request {
  Endpoint endpoint = Endpoint::chat_completions;
  Conversation conversation;
  std::string prompt;  ///< in place of the conversation, for Endpoint::completions
  GenerateOptions generate;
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
  std::vector<std::string> efforts{"low", "high", "max"};  ///< as ChatFormat's
  std::function<Image(const ImageSource&)> load_image;

  bool knows_effort(std::string_view word) const { return std::ranges::count(efforts, word) > 0; }
  /// The model's word for a request's. Those from "high" up mean its greatest if it lacks them. None means "max" if it
  /// has that, and otherwise its own default.
  std::string effort_for(const std::string& word) const {
    if (word.empty()) return knows_effort("max") ? "max" : "";
    return efforts.empty() || knows_effort(word) || word == "low" || word == "medium" ? word : efforts.back();
  }
};

Request parse_chat_completion(const Field& body, const RequestPolicy& policy);
Request parse_completion(const Field& body, const RequestPolicy& policy);
Request parse_anthropic_message(const Field& body, const RequestPolicy& policy);

// What the protocols have in common.

/// Sampling, the length limit, stop strings and streaming.
Request parse_generation(Endpoint endpoint, const Field& body, const RequestPolicy& policy);
/// The items of `messages`, of which there must be some.
std::vector<Field> message_fields(const Field& body);
/// The role of a message, with "developer" as "system". Empty if it is none of those or user, assistant or tool.
std::string known_role(const Field& message);

}  // namespace waste::server
