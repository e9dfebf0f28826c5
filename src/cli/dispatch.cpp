#include "cli/dispatch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cli/commands/command.hpp"
#include "cli/commands/help.hpp"
#include "cli/flags/dashes.hpp"
#include "cli/flags/parser.hpp"
#include "cli/flags/setters.hpp"
#include "cli/flags/user_settings.hpp"
#include "cli/models/model_operand.hpp"
#include "store/model_name.hpp"
#include "support/spelling.hpp"

namespace waste::cli {
namespace {

/// What other tools call our commands.
constexpr std::array<std::pair<std::string_view, std::string_view>, 10> other_words{{
    {"ls", "list"},
    {"remove", "rm"},
    {"delete", "rm"},
    {"show", "info"},
    {"download", "pull"},
    {"install", "pull"},
    {"search", "models"},
    {"generate", "run"},
    {"quantize", "convert"},
    {"server", "serve"},
}};

CommandEntry find_command(const std::string& name) {
  std::vector<std::string> names{"help"};
  for (const CommandEntry& entry : commands()) {
    if (entry.name == name) return entry;
    names.emplace_back(entry.name);
  }
  std::string advice = did_you_mean(name, names);
  for (const auto& [theirs, ours] : other_words) {
    if (theirs == name) advice = fmt::format("; did you mean {}?", ours);
  }
  if (name.starts_with('-') && advice.empty()) advice = "; options go after the command";
  if (name.starts_with("hf:") || name.ends_with(store::container_suffix) ||
      std::ranges::count(store::short_names(), name) > 0) {
    advice = fmt::format("; did you mean run {}?", name);
  }
  throw UsageError(
      fmt::format("there is no command '{}'{}", name, advice.empty() ? "; see waste-pipe --help" : advice));
}

}  // namespace

void dispatch(const std::vector<std::string>& words, Console& console) {
  const CommandLine line = split_command_line(words);
  if (line.command.empty()) return console.print(overview());

  const CommandEntry entry = find_command(line.command);
  Flags flags;
  const std::unique_ptr<Command> command = entry.make();
  declare_all(entry, *command, flags, console);
  if (line.wants_help || !parse_arguments(entry.name, line.arguments, flags, console)) {
    return console.print(help_for(entry, flags));
  }
  if (flags.typed("--quiet")) console.silence();
  interpret_dashes(flags);
  record_variables(flags);
  read_settings(flags);

  // Every mistake in the options is found before a download begins.
  ModelOperand model(entry, flags, console);
  record_settings(flags, model.path(), console);
  call_setters(flags, console);
  model.provide();
  command->run(console);
}

}  // namespace waste::cli
