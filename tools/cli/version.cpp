#include "tools/cli/version.hpp"

#include "tools/cli/command.hpp"

namespace waste::cli {
namespace {

class VersionCommand final : public Command {
  void declare(Flags& /*flags*/) override {}
  void run(Console& console) override { console.print(version_line() + '\n'); }
};

}  // namespace

std::string version_line() { return "waste-pipe"; }

CommandEntry version_command() { return command_entry<VersionCommand>("version", "Print the release and its kernels"); }

}  // namespace waste::cli
