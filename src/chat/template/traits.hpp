#pragma once
// What a template does, found by running it on short conversations of our own.

#include <string>
#include <vector>

#include "chat/reply/table_parser.hpp"
#include "chat/template/runner.hpp"

namespace waste::chat {

struct TemplateTraits {
  InputStyle style;

  // Whether it writes each of these, rather than leave it out or refuse it.
  bool first_system = false;
  bool later_system = false;
  bool repeated_roles = true;
  bool declarations = false;
  bool calls = false;
  bool parallel_calls = true;
  bool text_with_reasoning_and_calls = true;
  bool malformed_arguments = true;

  bool has_tools = false;  ///< its calls can be read, and it writes their results
  bool has_thinking = false;
  std::vector<std::string> efforts;

  ReplyGrammar grammar;
  std::vector<Token> end_tokens;
  std::string end_text;
  std::vector<Token> message_ends;        ///< the control tokens that come first after a message's text
  std::vector<std::string> text_markers;  ///< as Encoding's
};

/// Throws ErrorCode::unsupported if the template cannot write a user's message.
TemplateTraits find_traits(const TemplateRunner& runner, const text::Vocabulary& vocabulary, const ReplyTables& tables);

}  // namespace waste::chat
