#include <fmt/format.h>

#include "cli/chat/chat.hpp"
#include "cli/commands/command.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/inference/engine_run.hpp"
#include "cli/inference/replier.hpp"
#include "cli/inference/statistics.hpp"
#include "cli/input/prompt_input.hpp"
#include "cli/terminal/interrupt.hpp"
#include "io/descriptor.hpp"
#include "io/terminal.hpp"
#include "support/output_file.hpp"

namespace waste::cli {
namespace {

class RunCommand final : public Command {
  void declare(Flags& flags) override {
    flags_ = &flags;
    engine_.declare(flags);
    input_.declare(flags);
    replier_.declare(flags);
    chat_.declare(flags);
    flags.add_switch("--learn", "Record the experts used, for later runs to preload", learn_);
  }

  void run(Console& console) override {
    if (!input_.text_or_ids_given() && io::is_terminal(io::standard_input) && io::is_terminal(io::standard_output))
      return converse(console);
    if (chat_.loads_conversation())
      throw UsageError("--load starts a chat; use waste-pipe chat, which also takes messages from a pipe");
    if (input_.is_ids() && replier_.has_system()) throw UsageError("--ids is the whole prompt; leave out --system");
    if (learn_ && !engine_.options.usage_file.empty())
      require_replaceable(engine_.options.usage_file, usage_list_kind());
    input_.read(engine_, replier_.is_raw(), console);

    const Interrupt interrupt;
    const auto use = [&](const Engine& engine) {
      answer(engine, console, interrupt.token());
      console.report(stats_line(engine.stats()));
      interrupt.check();
      if (learn_) console.note(fmt::format("recorded the experts used in {}", engine.save_usage().string()));
    };
    with_engine(engine_, console, interrupt.token(), use, [&](Json& stats) { replier_.add_stats(stats); });
    input_.standard_input().account(console);
  }

  void converse(Console& console) {
    if (learn_) throw UsageError("--learn needs a prompt");
    if (!flags_->given("--snapshots")) engine_.options.snapshots = true;
    if (!flags_->given("--warm-start")) engine_.options.warm_start = true;
    chat_.hold(engine_, replier_, input_.image_files(), console);
  }

  void answer(const Engine& engine, Console& console, const std::stop_token& stop) {
    replier_.choose_form(engine, console, input_.is_ids());
    const Prompt prompt = make_prompt(engine);
    note_images(engine, input_.message().images, console);
    Replier::require_room(engine, prompt);
    if (replier_.form() != Replier::Form::chat) console.print(input_.message().text);
    Session session(engine);
    replier_.reply(engine, session, prompt, console, stop);
  }

  Prompt make_prompt(const Engine& engine) const {
    if (input_.is_ids()) return input_.ids_prompt();
    Conversation conversation{.messages = replier_.opening()};
    conversation.messages.push_back(input_.message());
    return replier_.prompt_for(engine, conversation);
  }

  const Flags* flags_ = nullptr;
  EngineFlags engine_;
  PromptInput input_;
  Replier replier_;
  Chat chat_;
  bool learn_ = false;
};

}  // namespace

CommandEntry run_command() {
  return command_entry<RunCommand>("run", "Answer one prompt, or with none on a terminal start a chat");
}

}  // namespace waste::cli
