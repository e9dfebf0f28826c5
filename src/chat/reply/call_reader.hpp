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

}  // namespace waste::chat
