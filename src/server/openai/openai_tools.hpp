#pragma once
// Tools and response formats, which OpenAI's chat and Responses protocols spell nearly alike. Models know only
// functions, so a custom tool becomes a function of one string, and a namespace becomes part of a name.

#include <string>
#include <string_view>
#include <vector>

#include "server/request.hpp"

namespace waste::server {

/// Adds to `tools` those that a client runs, and to `forms` those that it knows otherwise than the model does. Tools
/// that OpenAI's servers would run are left out.
void parse_openai_tools(const Field& list, std::vector<Tool>& tools, ToolForms& forms);
/// `tool_choice` and `parallel_tool_calls`.
void parse_openai_tool_choice(const Field& body, Conversation& conversation);
void parse_response_format(const Field& format, Conversation& conversation);

/// A call in a history, to a function or a custom tool.
ToolCall parse_openai_call(const Field& call);
ToolForm form_of(const ToolForms& forms, const std::string& name);

/// Takes a custom tool's text out of a call's arguments as they are written.
class CustomInput {
 public:
  /// Returns the text that these arguments add.
  std::string add(std::string_view arguments);

 private:
  enum class Place { before, inside, after };

  Place place_ = Place::before;
  std::string unread_;
};

inline std::string custom_input(std::string_view arguments) { return CustomInput().add(arguments); }

}  // namespace waste::server
