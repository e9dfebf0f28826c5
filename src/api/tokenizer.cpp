#include "waste/tokenizer.hpp"

#include "chat/validation.hpp"
#include "engine/errors.hpp"
#include "engine/tokenizer_parts.hpp"
#include "support/fail.hpp"

namespace waste {
namespace {

std::vector<Token> encode_in(text::Mode mode, const text::Vocabulary& vocabulary, std::string_view text) {
  chat::require_utf8(text, "text");
  std::vector<Token> tokens;
  host::translating_errors([&] { vocabulary.encode(text, mode, tokens); });
  return tokens;
}

chat::JsonValue declarations(std::span<const Tool> tools) {
  using chat::JsonValue;
  auto all = JsonValue::array();
  for (const Tool& tool : tools) {
    auto function = JsonValue::object({{"name", tool.name}});
    if (!tool.description.empty()) function.add("description", tool.description);
    if (!tool.parameters.empty()) function.add("parameters", JsonValue::parse(tool.parameters, "parameters"));
    all.push(tool.json.empty() ? JsonValue::object({{"type", "function"}, {"function", function}})
                               : JsonValue::parse(tool.json, "a tool"));
  }
  return all;
}

chat::Conversation to_turns(const Conversation& given, const ChatFormat& format) {
  chat::validate(given, format);
  chat::Conversation conversation{.tools = declarations(given.tools),
                                  .tool_choice = given.tool_choice,
                                  .response_format = given.response_format,
                                  .thinking = given.thinking && given.reply_start.empty(),
                                  .effort = given.effort,
                                  .wants_reply = given.wants_reply,
                                  .reply_start = given.reply_start};
  for (const Message& message : given.messages) {
    chat::Turn turn{
        *chat::parse_role(message.role), {}, message.name, message.reasoning, message.calls, message.call_id};
    const auto add_image = [&](const Image& image) {
      turn.parts.push_back({.image = conversation.images.size()});
      conversation.images.push_back(chat::attach(image));
    };
    for (const Image& image : message.images) add_image(image);
    if (!message.text.empty()) turn.parts.push_back({.text = message.text});
    for (const Part& part : message.parts) {
      if (part.image) add_image(*part.image);
      turn.parts.push_back({.text = part.text});
    }
    if (!message.tools.empty()) conversation.turns.push_back({.role = turn.role, .tools = declarations(message.tools)});
    if (turn.role != chat::Role::system || !turn.parts.empty()) conversation.turns.push_back(std::move(turn));
  }
  if (!given.schema.empty()) {
    conversation.response_format = ResponseFormat::json_schema;
    conversation.schema = chat::JsonValue::parse(given.schema, "schema");
  }
  if (!given.required_tool.empty()) {
    conversation.tool_choice = ToolChoice::required;
    conversation.turns.push_back(chat::text_turn(
        chat::Role::system,
        fmt::format("You must call the tool `{}` in your next message, and no other.", given.required_tool)));
  }
  return conversation;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& model)
    : parts_(host::translating_errors([&] { return std::make_shared<const TokenizerParts>(model); })) {}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  return encode_in(text::Mode::plain, parts_->vocabulary, text);
}

std::vector<Token> Tokenizer::encode(std::string_view text, std::size_t context) const {
  chat::require_room(text.size() / longest_token_bytes(), context);
  return encode(text);
}

std::vector<Token> Tokenizer::encode_markup(std::string_view text) const {
  return encode_in(text::Mode::markup, parts_->vocabulary, text);
}

std::vector<Token> Tokenizer::encode_image(const Image& image) const {
  if (!chat::has_media_tokens(parts_->vocabulary)) {
    fail(ErrorCode::unsupported, "{} cannot be used: this model's vocabulary has no tokens for images", image.name);
  }
  return host::translating_errors([&] { return encode_markup(chat::media_block(chat::attach(image))); });
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string bytes;
  for (const Token token : tokens) {
    if (token < 0 || static_cast<std::size_t>(token) >= parts_->ids) {
      fail(ErrorCode::invalid_argument, "the id {} is outside this model's vocabulary of {}", token, parts_->ids);
    }
    host::translating_errors([&] { bytes += parts_->vocabulary.bytes(token); });
  }
  return bytes;
}

bool Tokenizer::is_control(Token token) const { return parts_->vocabulary.is_control(token); }

std::size_t Tokenizer::longest_token_bytes() const { return parts_->vocabulary.longest_token_bytes(); }

bool Tokenizer::has_chat_format() const { return parts_->format != nullptr; }

const ChatFormat& Tokenizer::chat_format() const { return parts_->usable_format().description(); }

Prompt Tokenizer::render(const Conversation& conversation, std::size_t context) const {
  return host::translating_errors([&] {
    const chat::Format& format = parts_->usable_format();
    chat::Conversation turns = to_turns(conversation, format.description());
    chat::ReplyEnd end = format.reply_end(turns);
    auto make_parser = [parts = parts_, thinking = turns.thinking] {
      return parts->format->parser({.thinking = thinking});
    };
    Prompt prompt = format.prompt(std::move(turns), context);
    prompt.syntax = std::make_shared<const ReplySyntax>(ReplySyntax{end.tokens, end.text, make_parser});
    return prompt;
  });
}

std::string Tokenizer::render_text(const Conversation& conversation) const {
  return host::translating_errors([&] {
    const chat::Transcript transcript = parts_->usable_format().render(to_turns(conversation, chat_format()));
    std::string text;
    for (const chat::Segment& segment : transcript.segments()) text += segment.text;
    return text;
  });
}

Prompt Tokenizer::chat_prompt(std::span<const Message> messages) const {
  return host::translating_errors([&] { return render({{messages.begin(), messages.end()}}); });
}

std::vector<Token> Tokenizer::chat_stop_tokens() const {
  return host::translating_errors([&] { return parts_->usable_format().reply_end({}).tokens; });
}

}  // namespace waste
