#include "cli/commands/version.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "cli/commands/command.hpp"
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
  utsname system{};
  ::uname(&system);
  return fmt::format("waste-pipe {} (kernels {}, {})", version(), kernels::isa_name(kernels::supported_isas().back()),
                     static_cast<const char*>(system.machine));
}

CommandEntry version_command() { return command_entry<VersionCommand>("version", "Print the release and its kernels"); }

}  // namespace waste::cli
