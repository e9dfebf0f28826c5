#pragma once
// What a conversation demands of its reply, apart from any syntax.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "grammar/constraint.hpp"
#include "grammar/value_rules.hpp"
#include "waste/conversation.hpp"

namespace waste::chat {

struct CallableTool {
  std::string name;
  grammar::Schema parameters;

  /// What `write` makes of each object that the arguments may be, as one expression.
  std::string arguments(const std::function<std::string(const grammar::Shape&)>& write) const;
};

struct Demands {
  /// Of a normalised conversation. Throws, with the field, for a schema that cannot be enforced.
  explicit Demands(const Conversation& conversation);

  /// Whether any reply would do.
  bool are_none() const { return callable.empty() && barred.empty() && !format; }
  /// Whether a reply that ends in its reasoning, or is any text at all, meets them.
  bool allow_text() const { return !must_call && !format; }
  /// The JSON that `format` asks for.
  std::string json(grammar::Rules& rules) const;
  /// Completes a constraint with its grammar. Throws if that is too large, or if `reply_start` does not fit it.
  void finish(grammar::Rules& rules, const std::string& root, grammar::Constraint& constraint) const;

  std::vector<CallableTool> callable;
  std::vector<std::string> barred;  ///< the names of the other tools
  bool must_call = false;
  bool parallel_calls = true;
  std::optional<grammar::Schema> format;
  std::string reply_start;
};

/// For a format that has neither reasoning nor calls.
grammar::Constraint plain_constraint(const Demands& demands);

}  // namespace waste::chat
