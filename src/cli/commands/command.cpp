#include "cli/commands/command.hpp"

#include <initializer_list>

#include "cli/flags/user_settings.hpp"
#include "cli/flags/waste_options.hpp"
#include "store/model_name.hpp"
#include "support/strings.hpp"

namespace waste::cli {

// Each is defined in the file of that name.
CommandEntry run_command();
CommandEntry chat_command();
CommandEntry serve_command();
CommandEntry models_command();
CommandEntry pull_command();
CommandEntry list_command();
CommandEntry rm_command();
CommandEntry path_command();
CommandEntry info_command();
CommandEntry plan_command();
CommandEntry convert_command();
CommandEntry verify_command();
CommandEntry synth_command();
CommandEntry bench_command();
CommandEntry tune_command();
CommandEntry eval_command();
CommandEntry tokenize_command();
CommandEntry detokenize_command();
CommandEntry prompt_command();
CommandEntry manual_command();
CommandEntry version_command();

std::string model_for_examples() { return store::short_names().at(1); }

std::vector<CommandEntry> commands() {
  std::vector<CommandEntry> all;
  std::string_view section;
  // In an example, % is a model's name.
  const auto add = [&](CommandEntry entry, ModelUse use, std::string_view common_flags,
                       std::initializer_list<std::string_view> examples) {
    entry.section = section;
    entry.model_use = use;
    entry.common_flags = common_flags;
    entry.examples.reserve(examples.size());
    for (const std::string_view text : examples) entry.examples.push_back(replace_all(text, "%", model_for_examples()));
    all.push_back(std::move(entry));
  };
  using enum ModelUse;

  section = "Using a model";
  add(run_command(), fetched, "--max-tokens --temp --system --file --schema --budget --ctx --yes",
      {R"(waste-pipe run % "Why is the sky blue?")", R"(waste-pipe run % "Summarise this:" --file notes.txt -n 200)",
       R"(git diff | waste-pipe run hf:OWNER/NAME "Review this change:" --budget 8G --yes)"});
  add(chat_command(), fetched, "--system --temp --load --budget --ctx --yes",
      {"waste-pipe chat %", R"(waste-pipe chat % --system "Answer in French." --ctx 8k)"});
  add(serve_command(), fetched, "--port --host --api-key --keep-alive --parallel --budget --ctx --yes",
      {"waste-pipe serve", "waste-pipe serve --port 11434 --keep-alive 1h", "waste-pipe serve % --budget 8G"});

  section = "Getting models";
  add(models_command(), stored, "--budget --ctx --bits --no-estimate --json",
      {"waste-pipe models", "waste-pipe models --budget 8G --store /mnt/ssd/models"});
  add(pull_command(), stored, "--bits --force --store",
      {"waste-pipe pull %", "waste-pipe pull hf:OWNER/NAME --bits 4"});
  add(list_command(), stored, "", {"waste-pipe list"});
  add(rm_command(), stored, "", {"waste-pipe rm %"});
  add(path_command(), stored, "", {"waste-pipe path %"});
  add(info_command(), stored, "--json", {"waste-pipe info %", "waste-pipe info ./mine.waste --json"});
  add(plan_command(), any, "--budget --ctx --bits --no-estimate --json",
      {"waste-pipe plan % --budget 8G --ctx 32k", "waste-pipe plan hf:OWNER/NAME --bits 4"});

  section = "Containers";
  add(convert_command(), stored, "--bits --trunk-bits --dry-run --force",
      {"waste-pipe convert ./checkpoint mine.waste", "waste-pipe convert hf:OWNER/NAME mine.waste --dry-run"});
  add(verify_command(), stored, "", {"waste-pipe verify %", "waste-pipe verify mine.waste --source ./checkpoint"});
  add(synth_command(), stored, "", {"waste-pipe synth config.json noise.waste"});

  section = "Measuring and inspecting";
  add(bench_command(), stored, "--max-tokens --budget --io-depth --prefetch-distance --json",
      {"waste-pipe bench % --budget 2G", "waste-pipe bench --kernels"});
  add(tune_command(), stored, "--budget", {"waste-pipe tune % --budget 2G"});
  add(eval_command(), fetched, "--top-k --perplexity --ctx --json",
      {R"(waste-pipe eval % "The capital of Italy is")", "waste-pipe eval % --perplexity book.txt --ctx 512"});
  add(tokenize_command(), stored, "", {R"(waste-pipe tokenize % "Hello, world")"});
  add(detokenize_command(), stored, "", {"waste-pipe detokenize % 100,200,300"});
  add(prompt_command(), stored, "", {"waste-pipe prompt % request.json"});

  section = "About this program";
  add(manual_command(), stored, "", {"waste-pipe manual | man -l -", "source <(waste-pipe manual --format bash)"});
  add(version_command(), stored, "", {"waste-pipe version"});
  return all;
}

void declare_all(const CommandEntry& entry, Command& command, Flags& flags, Console& console) {
  flags.add("--quiet", "", "No notes, progress or statistics", [&console](const std::string&) { console.silence(); })
      .short_name = "-q";
  command.declare(flags);
  if (Operand* model = flags.find_operand("MODEL")) {
    model->help.replace(0, 1, ascii_lower(model->help.substr(0, 1))).insert(0, "A model's name or hf:OWNER/NAME, or ");
    declare_store(flags);
    if (entry.model_use == ModelUse::fetched) {
      flags.add("--yes", "", "Download a model that is not in the store, without asking", [](const std::string&) {})
          .short_name = "-y";
    }
  }
  add_waste_settings(flags, console);
}

}  // namespace waste::cli
