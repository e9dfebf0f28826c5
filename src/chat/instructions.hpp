#pragma once
// What a model is told of tool_choice and response_format. Nothing enforces it.

#include <string>
#include <string_view>
#include <vector>

#include "waste/conversation.hpp"

namespace waste::chat {

struct Instruction {
  std::string_view type;
  std::string text;
};

/// The system messages that follow the last turn.
std::vector<Instruction> closing_instructions(const Conversation& conversation);

}  // namespace waste::chat
