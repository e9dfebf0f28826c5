#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "cli/commands/command.hpp"

namespace waste::cli {

/// The flags that the settings can hold: those that run, chat and serve declare outside Flags::own_group, less their
/// outputs. So a new flag is a setting with no more ado. The setters check a value, and change nothing that is used.
class SettableFlags {
 public:
  SettableFlags();

  /// A name comes once for each group that has it.
  const std::vector<Flag>& all() const { return settable_; }
  const Flag* find(std::string_view name) const;
  /// Whether another command's flag is one of these, rather than one of the same name and another meaning.
  bool includes(const Flag& flag) const;

 private:
  struct Declared {
    std::unique_ptr<Command> command;
    std::unique_ptr<Flags> flags;
  };

  std::vector<Declared> declared_;
  std::vector<Flag> settable_;
};

}  // namespace waste::cli
