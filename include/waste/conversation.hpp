#pragma once
// A conversation, apart from any model's format and any server's protocol.
//
// All text is UTF-8, and all of it stays text: no field can become a control token, whatever it spells. What is wrong
// with a conversation is thrown when it is rendered, with Error::field() set to a path such as "messages[1].role".

#include <optional>
#include <string>
#include <vector>

namespace waste {

/// A PNG, JPEG, WebP or GIF file's bytes, and the name that errors call it by.
struct Image {
  std::string name;
  std::string bytes;
};

/// A function that the model may call.
struct Tool {
  std::string name{};
  std::string description{};
  std::string parameters{};  ///< a JSON Schema; empty if there are none
  /// For a server, in place of the fields above: a declaration as its client sent it, a JSON object in OpenAI's shape.
  std::string json{};
  /// A call's arguments are sure to match the parameters, and a schema that cannot be enforced whole is an error.
  /// `"strict": true` in `json` says the same. Without it, keywords that cannot be enforced are left to the model.
  bool strict = false;
};

struct ToolCall {
  std::string id;  ///< for the Message::call_id of its result
  std::string name;
  /// A JSON object, unless the reply was cut inside it. See Tool::strict.
  std::string arguments;

  bool operator==(const ToolCall&) const = default;
};

/// An image if it has one, and then text.
struct Part {
  std::string text{};
  std::optional<Image> image{};
};

/// Its content is the images, then the text, then the parts.
struct Message {
  std::string role;  ///< system, user, assistant, or tool for a call's result
  std::string text{};
  std::vector<Image> images{};
  std::vector<Part> parts{};  ///< for text and images in any other order

  std::string reasoning{};        ///< assistant: the format decides whether the model sees it again
  std::vector<ToolCall> calls{};  ///< assistant
  std::string call_id{};          ///< tool: the call that this answers
  std::string name{};             ///< the speaker's or the tool's, in formats that have a place for it
  std::vector<Tool> tools{};      ///< system: more tools, from here on
};

enum class ToolChoice { automatic, required, none };
enum class ResponseFormat { text, json_object, json_schema };

/// The messages so far, and what is asked of the next reply. The model is told of tool_choice and response_format, and
/// Session::reply() draws only tokens that keep to them, after any reasoning, as does Session::generate() after its
/// prompt. A schema that cannot be enforced is an error that names the keyword.
struct Conversation {
  std::vector<Message> messages;
  std::vector<Tool> tools{};
  ToolChoice tool_choice = ToolChoice::automatic;
  std::string required_tool{};  ///< if set, the tool to call, which implies ToolChoice::required
  ResponseFormat response_format = ResponseFormat::text;
  std::string schema{};  ///< if set, the reply's JSON Schema, which implies ResponseFormat::json_schema

  bool thinking = false;      ///< reason before answering, if the model can
  std::string effort{};       ///< how hard to think: one of ChatFormat::efforts, if it has any, or empty
  std::string reply_start{};  ///< words that the reply goes on from, and does not repeat; turns thinking off
  bool wants_reply = true;    ///< false leaves the assistant's turn unopened, for a prompt that is only prefilled

  std::vector<std::string> allowed_tools{};  ///< if set, the model sees all the tools and can call only these
  bool parallel_calls = true;                ///< false allows one call at most
};

}  // namespace waste
