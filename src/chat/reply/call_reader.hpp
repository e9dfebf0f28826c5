#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chat/reply/syntax.hpp"
#include "chat/reply/value_schema.hpp"

namespace waste::chat {

struct ReadCalls {
  std::vector<ToolCall> calls{};  ///< none if the body is not a call
  std::string rest{};             ///< text among or after them
};

/// Reads what followed a call's opening marker. Both `body` and `syntax` have their marks. `is_closed`: the closing
/// marker came too.
ReadCalls read_calls(std::string_view body, bool is_closed, const CallSyntax& syntax, const ToolSchemas& schemas);

/// For ReplyParser::calls_begun(), given as much of a body as there is. It gives only calls to the tools of `schemas`.
std::vector<ToolCall> read_calls_begun(std::string_view body, const CallSyntax& syntax, const ToolSchemas& schemas);

}  // namespace waste::chat
