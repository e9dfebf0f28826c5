#pragma once

#include "chat/reply/syntax.hpp"

namespace waste::chat {

/// How the families write reasoning and calls.
const ReplyTables& reply_tables();

/// Kimi K2's and Kimi-Linear's.
CallSyntax kimi_call_syntax();

}  // namespace waste::chat
