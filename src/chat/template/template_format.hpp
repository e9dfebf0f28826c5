#pragma once

#include <memory>

#include "chat/chat_files.hpp"
#include "chat/format.hpp"
#include "chat/reply/syntax.hpp"

namespace waste::chat {

/// The format that runs a model's own template, and reads replies by whichever of `tables` suits it. Throws
/// ErrorCode::unsupported, with the reason, if the template cannot be run.
std::unique_ptr<Format> make_template_format(const text::Vocabulary& vocabulary, const ChatTemplate& files,
                                             const ReplyTables& tables);

}  // namespace waste::chat
