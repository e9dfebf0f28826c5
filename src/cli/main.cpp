#include <fmt/format.h>

#include <csignal>
#include <new>

#include "cli/commands/command.hpp"
#include "cli/flags/parser.hpp"
#include "cli/terminal/interrupt.hpp"
#include "io/system.hpp"
#include "waste/error.hpp"

namespace waste::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

std::string overview() {
  std::string text = WASTE_DESCRIPTION ".\n\nUsage: waste-pipe COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n";
  for (const CommandEntry& entry : commands()) text += fmt::format("  {:<12}{}\n", entry.name, entry.summary);
  return text + "\nwaste-pipe COMMAND --help lists a command's options.\n";
}

CommandEntry find_command(std::string_view name) {
  for (const CommandEntry& entry : commands()) {
    if (entry.name == name) return entry;
  }
  throw UsageError(fmt::format("there is no command '{}'; see waste-pipe --help", name));
}

void dispatch(const std::vector<std::string>& words, Console& console) {
  CommandLine line = split_command_line(words);
  if (line.command.empty() && line.wants_help) return console.print(overview());
  if (line.command.empty()) throw UsageError("no command given; see waste-pipe --help");
  if (line.wants_help) line.arguments = {"--help"};

  const CommandEntry entry = find_command(line.command);
  Flags flags;
  const std::unique_ptr<Command> command = entry.make();
  declare_all(*command, flags, console);
  if (parse_arguments(entry.name, entry.summary, line.arguments, flags, console)) command->run(console);
}

/// Dying of the signal, rather than exiting, is what tells a shell to stop the script that called us.
void end_as_signalled() {
  if (const int signal = Interrupt::caught(); signal != 0) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

int run_to_exit_code(int argc, char** argv) {
  Console console;
  try {
    dispatch({argv + 1, argv + argc}, console);
    return 0;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const UsageError& error) {
    console.error(error.what());
    return exit_usage;
  } catch (const Error& error) {
    console.error(error.what());
    if (error.code() == ErrorCode::cancelled) end_as_signalled();
  } catch (const std::bad_alloc&) {
    console.error("out of memory; close other programs or lower --budget");
  } catch (const std::exception& error) {
    console.error(error.what());
  }
  return exit_failure;
}

}  // namespace
}  // namespace waste::cli

int main(int argc, char** argv) {
  // Both become errors of the write that caused them.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  waste::io::raise_open_file_limit();
  return waste::cli::run_to_exit_code(argc, argv);
}
