#pragma once
// The tables that drive the reply parser. A marker is written as a template writes it: the parts that a vocabulary has
// control tokens for match only those tokens, and the rest matches text.

#include <string>
#include <vector>

namespace waste::chat {

struct ThoughtSyntax {
  std::string open{};
  std::string close{};
};

/// What stands between a call's `open` and `close`.
enum class CallBody {
  json_call,    ///< {"name": …, "arguments": …}, or a list of those
  json,         ///< the name, then the arguments as JSON
  pairs,        ///< the name, then keys with unquoted values
  nested_tags,  ///< the name, then <KEY>VALUE</KEY>, where a value may be more tags; `key_open` starts every tag
  braces,       ///< the name, then JSON with bare keys, whose strings lie unescaped between two `quote`
  /// The reply is messages, each with a header from `section_open` or `other_open` to `name_end`. The header says
  /// whether it is reasoning, text, or the JSON arguments of a call to the name after `name_open`.
  channels,
};

/// The ids by which a model knows its calls.
enum class CallIds {
  any,
  numbered,  ///< NAME:K after the `name_prefix`, which stands in place of the name
  nine_characters,
};

/// The markers in the order in which they are written. Those that a syntax lacks are empty.
struct CallSyntax {
  CallBody body = CallBody::json_call;
  std::string section_open{};  ///< before all of a reply's calls
  std::string open{};
  std::string other_open{};  ///< what models also write for `open`
  std::string name_open{};
  std::string name_prefix{};  ///< no part of the tool's name
  std::string name_end{};
  std::string key_open{};
  std::string key_end{};
  std::string value_open{};
  std::string json_value_open{};  ///< if set, it opens JSON and `value_open` a string, whatever the schema says
  std::string padding{};          ///< on both sides of a value
  std::string value_close{};
  std::string arguments_end{};
  std::string close{};  ///< empty: the next call, or the end of the reply
  std::string section_close{};
  std::string quote{};
  std::string thought_channel{};
  std::string call_channel{};
  std::string answer_channel{};
  std::string speaker{};    ///< in a header, after `section_open`
  std::string type_open{};  ///< in a header, before the word "json"
  /// The start of a list of calls that has no marker. It counts only at the start of a reply, before a tool's name.
  std::string bare_list_open{};
  CallIds ids = CallIds::any;
  bool after_newline = false;  ///< newlines before the calls are markup
  bool is_bare = false;        ///< `open` is the start of the JSON, and counts only at the start of a reply
};

/// Each list is tried in order.
struct ReplyTables {
  std::vector<ThoughtSyntax> thoughts;
  std::vector<CallSyntax> calls;
};

}  // namespace waste::chat
