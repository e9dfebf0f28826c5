#include "cli/commands/command.hpp"

#include "cli/flags/waste_options.hpp"

namespace waste::cli {

// Each is defined in the file of that name.
CommandEntry prompt_command();
CommandEntry run_command();
CommandEntry serve_command();
CommandEntry chat_command();
CommandEntry eval_command();
CommandEntry tokenize_command();
CommandEntry detokenize_command();
CommandEntry info_command();
CommandEntry plan_command();
CommandEntry bench_command();
CommandEntry tune_command();
CommandEntry convert_command();
CommandEntry synth_command();
CommandEntry verify_command();
CommandEntry manual_command();
CommandEntry version_command();

std::vector<CommandEntry> commands() {
  return {
      run_command(),         //
      chat_command(),        //
      serve_command(),       //
      eval_command(),        //
      tokenize_command(),    //
      detokenize_command(),  //
      prompt_command(),      //
      info_command(),        //
      plan_command(),        //
      bench_command(),       //
      tune_command(),        //
      convert_command(),     //
      synth_command(),       //
      verify_command(),      //
      manual_command(),      //
      version_command(),     //
  };
}

void declare_all(Command& command, Flags& flags, Console& console) {
  flags.add("--quiet", "", "No notes, progress or statistics", [&console](const std::string&) { console.silence(); })
      .short_name = "-q";
  command.declare(flags);
  add_waste_settings(flags, console);
}

}  // namespace waste::cli
