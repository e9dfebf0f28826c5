#include "cli/commands/version.hpp"

#include <fmt/format.h>

#include "cli/commands/command.hpp"
#include "io/host.hpp"
#include "kernels/isa.hpp"
#include "waste/model.hpp"

namespace waste::cli {
namespace {

class VersionCommand final : public Command {
  void declare(Flags& /*flags*/) override {}
  void run(Console& console) override { console.print(version_line() + '\n'); }
};

}  // namespace

std::string version_line() {
  return fmt::format("waste-pipe {} (kernels {}, {})", version(), kernels::isa_name(kernels::supported_isas().back()),
                     io::machine_name());
}

CommandEntry version_command() { return command_entry<VersionCommand>("version", "Print the release and its kernels"); }

}  // namespace waste::cli
