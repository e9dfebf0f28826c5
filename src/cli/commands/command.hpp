#pragma once

#include <memory>
#include <string>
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

  /// A MODEL has been resolved by now, as CommandEntry::model_use says.
  /// Reports failure by throwing: UsageError exits with 2, ErrorCode::cancelled as the signal would, the rest with 1.
  virtual void run(Console& console) = 0;
};

/// What a command needs its operand MODEL to be by the time that it runs.
enum class ModelUse {
  stored,   ///< a path; a name must be in the store
  fetched,  ///< the same, but a name that is not there is offered for download
  any,      ///< a path, or the hf: name of a model that is not in the store
};

struct CommandEntry {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Command> (*make)();

  // Filled in by commands().
  std::string_view section;
  ModelUse model_use = ModelUse::stored;
  std::string_view common_flags;  ///< those that --help puts first, between spaces
  std::vector<std::string> examples;
};

template <class Implementation>
CommandEntry command_entry(std::string_view name, std::string_view summary) {
  return {name, summary, []() -> std::unique_ptr<Command> { return std::make_unique<Implementation>(); }};
}

/// The short name of the smallest model that has experts.
std::string model_for_examples();

/// Every subcommand, in the order of --help.
std::vector<CommandEntry> commands();

/// The command's own flags, those that every command has, and those that go with a MODEL.
void declare_all(const CommandEntry& entry, Command& command, Flags& flags, Console& console);

}  // namespace waste::cli
