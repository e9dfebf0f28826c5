#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"

namespace waste::cli {

/// A subcommand. Its members hold its settings.
class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  /// Binds operands and flags to members, and does nothing else. `flags` outlives run(). --quiet and --help are added
  /// for every command.
  virtual void declare(Flags& flags) = 0;

  /// Reports failure by throwing: UsageError exits with 2, ErrorCode::cancelled as the signal would, the rest with 1.
  virtual void run(Console& console) = 0;
};

struct CommandEntry {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Command> (*make)();
};

template <class Implementation>
CommandEntry command_entry(std::string_view name, std::string_view summary) {
  return {name, summary, []() -> std::unique_ptr<Command> { return std::make_unique<Implementation>(); }};
}

/// Every subcommand, in the order of --help.
std::vector<CommandEntry> commands();

/// The command's own flags, and those that every command has.
void declare_all(Command& command, Flags& flags, Console& console);

}  // namespace waste::cli
