#pragma once

#include <functional>
#include <memory>
#include <span>

#include "chat/reply/syntax.hpp"
#include "chat/reply_parser.hpp"

namespace waste::chat {

/// How one model writes its replies. Either half may be empty.
struct ReplyGrammar {
  ThoughtSyntax thought{};
  CallSyntax calls{};
};

/// For ReplySyntax::make_parser. The end of `prompt` says where the reply begins, such as inside a thought; it is empty
/// for a reply that goes on from a client's words. `tools` give unquoted values their types.
///
/// Newlines beside a marker belong to it. Markers that are ordinary text open a call only if there are tools, and a
/// thought only at the start. What looks like a call and is none comes out as text. How the text is cut into tokens
/// changes nothing.
std::function<std::unique_ptr<ReplyParser>()> table_parsers(const text::Vocabulary& vocabulary,
                                                            const ReplyGrammar& grammar, std::span<const Tool> tools,
                                                            std::span<const Token> prompt = {});

}  // namespace waste::chat
