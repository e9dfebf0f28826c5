#pragma once
// Requests of any protocol, read into one form. Whatever is wrong with one throws ApiError.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "server/field.hpp"
#include "waste/engine.hpp"

namespace waste::server {

/// A prompt that no chat format renders.
struct RawPrompt {
  std::string text{};           ///< in which control tokens may be spelt
  std::vector<Token> tokens{};  ///< in place of the text
  bool adds_start = true;       ///< text gets the model's beginning token, if it lacks that
};

/// How a client knows a tool that the model sees as a plain function.
struct ToolForm {
  std::string name;
  std::string space{};     ///< its namespace
  bool is_custom = false;  ///< it takes free text, which the model writes as the argument `input`
};

/// By the name that the model sees.
using ToolForms = std::map<std::string, ToolForm, std::less<>>;

struct Request {
  Conversation conversation{};
  std::vector<RawPrompt> prompts{};  ///< in place of the conversation
  GenerateOptions generate{};
  std::size_t choices = 1;  ///< for each prompt
  bool echo = false;        ///< a raw prompt is repeated before its reply
  bool stream = false;
  bool stream_usage = false;
  ToolForms tool_forms{};
  bool uses_functions = false;  ///< OpenAI's older spelling of tools, which the reply keeps to
};

/// Where a request says that an image is.
struct ImageSource {
  Field part;
  std::string_view address;
  bool is_base64 = false;  ///< otherwise a URL or a path
};

/// What reading a request needs to know of the server and the model.
struct RequestPolicy {
  std::string model{};         ///< the name to report
  GenerateOptions defaults{};  ///< for what a request does not set
  bool thinking = true;        ///< likewise
  bool can_think = true;
  std::vector<std::string> efforts{"low", "high", "max"};  ///< as ChatFormat's
  /// Throws a 400 for an image that the model cannot be shown.
  std::function<Image(const ImageSource&)> load_image{};
  /// Told of the memory that a request takes beyond its body. Throws if there is no room.
  std::function<void(std::uint64_t bytes)> reserve{};
};

inline constexpr std::size_t most_alternatives = 20;
/// Of all a request's prompts together.
inline constexpr std::size_t most_choices = 1024;

Request parse_chat_completion(const Field& body, const RequestPolicy& policy);
Request parse_completion(const Field& body, const RequestPolicy& policy);
Request parse_anthropic_message(const Field& body, const RequestPolicy& policy);

// What the protocols have in common.

/// Sampling, stop strings, streaming, and a length limit of `fewest_tokens` or more.
Request parse_generation(const Field& body, const RequestPolicy& policy, std::size_t fewest_tokens = 1);
/// The thinking switch, effort and budget, in any of their spellings.
void parse_thinking(const Field& body, const RequestPolicy& policy, bool by_default, Request& request);
std::vector<Token> parse_token_ids(const Field& list);
/// The items of `messages`, of which there must be some.
std::vector<Field> message_fields(const Field& body);
/// The role of a message, with "developer" as "system". Empty if it is none of those or user, assistant or tool.
std::string known_role(const Field& message);
/// Makes a last assistant message, if it has no calls, the beginning of the reply.
void continue_last_reply(Conversation& conversation);

}  // namespace waste::server
