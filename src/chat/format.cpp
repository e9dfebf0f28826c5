#include "chat/format.hpp"

#include <algorithm>

#include "chat/instructions.hpp"
#include "support/fail.hpp"

namespace waste::chat {
namespace {

bool uses_tools(const Conversation& conversation) {
  return conversation.has_tools() || std::ranges::any_of(conversation.turns, [](const Turn& turn) {
           return turn.role == Role::tool || !turn.calls.empty();
         });
}

/// For formats that know neither instructions nor tools declared in mid-conversation.
Conversation with_plain_instructions(Conversation conversation) {
  std::vector<JsonValue> tools(conversation.tools.items().begin(), conversation.tools.items().end());
  for (const Turn& turn : conversation.turns)
    tools.insert(tools.end(), turn.tools.items().begin(), turn.tools.items().end());
  std::erase_if(conversation.turns, [](const Turn& turn) { return !turn.tools.items().empty(); });
  if (tools.empty()) conversation.tool_choice = ToolChoice::automatic;
  conversation.tools = JsonValue::array(std::move(tools));
  for (Instruction& instruction : closing_instructions(conversation)) {
    conversation.turns.push_back(text_turn(Role::system, std::move(instruction.text)));
  }
  return conversation;
}

}  // namespace

Format::Format(text::Vocabulary vocabulary, FormatTraits traits)
    : vocabulary_(std::move(vocabulary)),
      traits_(traits),
      description_{std::string(traits.name), traits.tools, traits.images, traits.thinking} {
  if (traits.instructs) description_.efforts = {"low", "high", "max"};
}

Transcript Format::render(const Conversation& conversation, std::size_t context) const {
  if (!traits_.tools && uses_tools(conversation)) {
    fail(ErrorCode::invalid_argument, "this model's chat format ({}) has no tools", traits_.name);
  }
  if (!traits_.images && !conversation.images.empty()) {
    fail(ErrorCode::invalid_argument, "this model's chat format ({}) has no images", traits_.name);
  }
  Transcript out(vocabulary_, traits_.joining, context);
  if (traits_.instructs) {
    write(conversation, out);
  } else {
    write(with_plain_instructions(conversation), out);
  }
  if (out.images().size() != conversation.images.size()) {
    fail(ErrorCode::invalid_argument, "the conversation has {} images but places for {}", conversation.images.size(),
         out.images().size());
  }
  out.plain(conversation.reply_start);
  return out;
}

Prompt Format::prompt(Conversation conversation, std::size_t context) const {
  const Transcript transcript = render(conversation, context);
  return transcript.encode(std::move(conversation.images));
}

std::unique_ptr<ReplyParser> Format::parser(const Conversation&) const {
  return std::make_unique<ReplyParser>(vocabulary_);
}

Token Format::control_token(std::string_view spelling) const {
  const auto token = vocabulary_.control_token(spelling);
  if (!token) {
    fail(ErrorCode::unsupported, "the chat format ({}) needs {}, which is not a control token of this vocabulary",
         traits_.name, spelling);
  }
  return *token;
}

}  // namespace waste::chat
