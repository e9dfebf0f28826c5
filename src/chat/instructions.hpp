#pragma once
// K3's words for tool_choice and response_format, which serve other models too. Nothing enforces them.

#include <string>
#include <string_view>
#include <vector>

#include "chat/conversation.hpp"

namespace waste::chat {

struct Instruction {
  std::string_view type;
  std::string text;
};

/// The system messages that follow the last turn.
std::vector<Instruction> closing_instructions(const Conversation& conversation);

}  // namespace waste::chat
