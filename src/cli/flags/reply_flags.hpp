#pragma once

#include <optional>
#include <string>

#include "cli/flags/flags.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// The flags that ask something of a reply through its prompt: reasoning, and a schema.
class ReplyFlags {
 public:
  /// Adds --think and --effort to the current group, and --schema to "Options".
  void declare(Flags& flags);

  /// For a prompt that no chat format renders.
  const std::string& schema() const { return schema_; }
  Conversation applied_to(Conversation conversation, const ChatFormat& format) const;

 private:
  std::optional<bool> thinking_;
  std::string effort_;
  std::string schema_;
};

}  // namespace waste::cli
