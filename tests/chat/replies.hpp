#pragma once
// Replies as a format writes them, and reading them back.

#include <algorithm>

#include "chat/reply_assembler.hpp"
#include "support/json_items.hpp"
#include "tests/chat/formats.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::test {

using Calls = std::vector<ToolCall>;

inline chat::ReplyDelta parse_tokens(const ReplySyntax& syntax, const std::vector<Token>& tokens) {
  const auto parser = syntax.make_parser();
  chat::ReplyDelta reply;
  for (std::size_t at = 0; at <= tokens.size(); ++at) {
    const auto delta = at < tokens.size() ? parser->feed(tokens[at]) : parser->finish();
    if (!is_valid_utf8(delta.content) || !is_valid_utf8(delta.reasoning)) FAIL("a character was split");
    reply.reasoning += delta.reasoning;
    reply.content += delta.content;
    reply.calls.insert(reply.calls.end(), delta.calls.begin(), delta.calls.end());
  }
  return reply;
}

/// Checks that the pieces of each call add up to it. Returns the most pieces that any had.
inline std::size_t check_call_pieces(const text::Vocabulary& vocabulary, const ReplySyntax& syntax,
                                     const std::vector<Token>& tokens) {
  Calls joined;
  std::size_t pieces = 0;
  std::size_t most = 0;
  chat::ReplyAssembler assembler(vocabulary, syntax, {}, [&](const ReplyEvent& event) {
    for (const CallPiece& piece : event.call_pieces) {
      if (!piece.name.empty()) joined.push_back({piece.id, piece.name, ""});
      if (piece.index + 1 != joined.size() || !is_valid_utf8(piece.arguments)) FAIL("a piece is out of place");
      joined.back().arguments += piece.arguments;
      pieces = piece.name.empty() ? pieces + 1 : 1;
      most = std::max(most, pieces);
    }
  });
  for (const Token token : tokens) assembler.add(token, {});
  CHECK(assembler.finish(StopReason::end_token).calls == joined);
  return most;
}

inline Tool awkward_tool() {
  return {"write.file", "Writes",
          R"({"type": "object", "properties": {"code": {"type": "string"}, "on": {"type": "boolean"},
      "digits": {"type": "string"}, "size": {"type": "number"}, "rows": {"type": "array", "items": {"type": "object",
      "properties": {"id": {"type": "string"}, "n": {"type": "integer"}}}}}})"};
}

inline Message awkward_reply() {
  return {
      .role = "assistant",
      .text = "🦉 a < b\n\nthen",
      .reasoning = "so\n好",
      .calls = {{"a", "write.file", R"({"code": "\n  if (a) {\"é\": 1,}</parameter> </invoke> x\n", "digits": "12"})"},
                {"b", "write.file", R"({"on": false, "rows": [{"id": "7", "n": 7}], "size": -1.5})"},
                {"c", "write.file", "{}"}}};
}

inline std::vector<std::string> canonical(const Calls& calls) {
  std::vector<std::string> written;
  for (const ToolCall& call : calls) {
    written.push_back(call.name +
                      write_json(try_parse_json(call.arguments).value_or(call.arguments), JsonStyle::sorted));
  }
  return written;
}

struct WrittenReply {
  std::shared_ptr<const ReplySyntax> syntax;
  std::vector<Token> tokens;  ///< from the end of the prompt to the end token

  chat::ReplyDelta parsed() const { return parse_tokens(*syntax, tokens); }
};

/// What a model would have generated for `turn`. If `turn` lacks the prompt's last tokens, as where a prompt opens a
/// thought that the history omits, the reply starts where they part.
inline WrittenReply written_reply(const chat::Format& format, const Message& turn) {
  Conversation conversation{.messages = {user_turn("hi")}, .tools = {awkward_tool()}, .thinking = true};
  const Prompt asked = format.prompt(conversation);
  conversation.messages.push_back(turn);
  conversation.wants_reply = false;
  const std::vector<Token> whole = format.prompt(conversation).tokens;
  const auto [start, parting] = std::ranges::mismatch(whole, asked.tokens);
  const auto& ends = asked.syntax->end_tokens;
  const auto end = std::find_first_of(start, whole.end(), ends.begin(), ends.end());
  if (parting == asked.tokens.end()) return {asked.syntax, {start, end}};
  return {std::make_shared<ReplySyntax>(format.reply_syntax(conversation)), {start, end}};
}

}  // namespace waste::test
