#pragma once
// The content of a message, in the parts and blocks of any protocol.
//
// A client sends its whole history with every turn, so one part that is refused would fail all later turns too. What
// the model cannot be shown therefore becomes a placeholder that tells it so.

#include <string>
#include <string_view>

#include "server/request.hpp"

namespace waste::server {

/// Adds a text part, on a line of its own unless white space already parts it from text before it. A system message
/// loses the lines that change with every request for billing's sake, since they would defeat the reuse of prompts.
void append_text(Message& message, std::string_view text);

/// What stands for something that the model cannot be shown.
std::string placeholder(std::string_view what);

enum class UnusableImage {
  replace,
  refuse,  ///< for the message just written, whose sender can still put it right
};

void append_image(Message& message, const ImageSource& source, const RequestPolicy& policy, UnusableImage unusable);

/// Adds a string, or an array of parts or strings.
void append_content(Message& message, const Field& content, const RequestPolicy& policy,
                    UnusableImage unusable = UnusableImage::replace);
void append_part(Message& message, const Field& part, const RequestPolicy& policy,
                 UnusableImage unusable = UnusableImage::replace);
/// As append_content(), but a tool may also give nothing, or any JSON.
void append_result(Message& message, const Field& result, const RequestPolicy& policy);

/// Throws unless `content` is a string or an array, which for a user may not be empty.
void require_content(const Field& content, std::string_view role);

}  // namespace waste::server
