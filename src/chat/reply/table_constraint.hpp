#pragma once

#include <span>

#include "chat/demands.hpp"
#include "chat/reply/table_parser.hpp"

namespace waste::chat {

/// The replies that meet the demands, and that table_parsers() reads as meant. `prompt` is as for that.
grammar::Constraint table_constraint(const text::Vocabulary& vocabulary, const ReplyGrammar& syntax,
                                     const Demands& demands, std::span<const Token> prompt = {});

}  // namespace waste::chat
