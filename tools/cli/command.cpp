#include "tools/cli/command.hpp"

namespace waste::cli {

// Each is defined in the file of that name.
CommandEntry synth_command();
CommandEntry convert_command();
CommandEntry verify_command();
CommandEntry version_command();

std::vector<CommandEntry> commands() {
  return {
      synth_command(),    //
      convert_command(),  //
      verify_command(),   //
      version_command(),  //
  };
}

void declare_all(Command& command, Flags& flags, Console& console) {
  flags.add("--quiet", "", "No notes, progress or statistics", [&console](const std::string&) { console.silence(); })
      .short_name = "-q";
  command.declare(flags);
}

}  // namespace waste::cli
