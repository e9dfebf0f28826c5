#include "chat/instructions.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/ordered_json.hpp"

namespace waste::chat {

std::vector<Instruction> closing_instructions(const Conversation& conversation) {
  std::vector<Instruction> instructions;
  const auto add = [&](std::string_view type, std::string_view setting, std::string_view demand) {
    instructions.push_back({type, fmt::format("The system is invoked with `{}`.\n{}", setting, demand)});
  };
  if (conversation.tool_choice == ToolChoice::required) {
    add("tool-choice", "tool_choice=required", "You MUST call tools in the next message.");
  } else if (conversation.tool_choice == ToolChoice::none) {
    add("tool-choice", "tool_choice=none", "You MUST NOT call any tools in the next message.");
  }
  constexpr std::string_view raw_json =
      "Your response must be raw JSON data without markdown code blocks (```json) or any additional formatting.";
  if (conversation.response_format == ResponseFormat::json_object) {
    add("response-format", "response_format=json_object", raw_json);
  } else if (conversation.response_format == ResponseFormat::json_schema) {
    add("response-format", "response_format=json_schema",
        fmt::format("{}\nThe JSON data must match the following schema:\n```json\n{}\n```", raw_json,
                    write_json(parse_ordered_json(conversation.schema, "schema"), JsonStyle::sorted)));
  }
  return instructions;
}

}  // namespace waste::chat
