#include "chat/format.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "chat/instructions.hpp"
#include "chat/validation.hpp"
#include "support/fail.hpp"

namespace waste::chat {

Format::Format(text::Vocabulary vocabulary, ChatFormat description, Encoding encoding)
    : vocabulary_(std::move(vocabulary)), description_(std::move(description)), encoding_(std::move(encoding)) {
  description_.images = encoding_.image_markup != nullptr;
}

Transcript Format::render(const Conversation& conversation, std::size_t context) const {
  return transcribe(prepared(conversation), context);
}

Prompt Format::prompt(const Conversation& conversation, std::size_t context) const {
  const Conversation ready = prepared(conversation);
  Prompt prompt = transcribe(ready, context).encode();
  ReplySyntax syntax = syntax_after(ready, prompt.tokens);
  if (ready.wants_reply) {
    Demands demands(ready);
    try {
      syntax.constraint = constraint_after(ready, demands, prompt.tokens);
    } catch (const Error&) {
      // Tools that are not strict must not fail a request, as hundreds of them would by the grammar's size.
      const grammar::Schema any_object(OrderedJson{{"type", "object"}}, grammar::Rigour::structure, "tools");
      for (CallableTool& tool : demands.callable) {
        if (tool.parameters.rigour() == grammar::Rigour::structure) tool.parameters = any_object;
      }
      syntax.constraint = constraint_after(ready, demands, prompt.tokens);
    }
  }
  prompt.syntax = std::make_shared<const ReplySyntax>(std::move(syntax));
  return prompt;
}

Conversation Format::prepared(const Conversation& conversation) const {
  validate(conversation, description_);
  Conversation ready = normalised(conversation);
  adapt(ready);
  return ready;
}

Transcript Format::transcribe(const Conversation& conversation, std::size_t context) const {
  Transcript out(vocabulary_, encoding_, context);
  write(conversation, out);
  write_reply_start(conversation, out);
  return out;
}

void Format::write_reply_start(const Conversation& conversation, Transcript& out) const {
  out.plain(conversation.reply_start);
}

ReplySyntax Format::syntax_after(const Conversation& conversation, std::span<const Token>) const {
  return reply_syntax(conversation);
}

grammar::Constraint Format::constraint_after(const Conversation&, const Demands& demands,
                                             std::span<const Token>) const {
  return plain_constraint(demands);
}

void Format::adapt(Conversation& conversation) const {
  for (const Message& message : conversation.messages) {
    conversation.tools.insert(conversation.tools.end(), message.tools.begin(), message.tools.end());
  }
  std::erase_if(conversation.messages, [](const Message& message) { return !message.tools.empty(); });
  if (conversation.tools.empty()) conversation.tool_choice = ToolChoice::automatic;
  for (Instruction& instruction : closing_instructions(conversation)) {
    conversation.messages.push_back(text_message(Role::system, std::move(instruction.text)));
  }
}

Token Format::control_token(std::string_view spelling) const {
  const auto token = vocabulary_.control_token(spelling);
  if (!token) {
    fail(ErrorCode::unsupported, "the chat format ({}) needs {}, which is not a control token of this vocabulary",
         description_.name, spelling);
  }
  return *token;
}

}  // namespace waste::chat
