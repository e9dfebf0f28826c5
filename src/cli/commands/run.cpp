#include <fmt/format.h>

#include <utility>

#include "cli/command.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/input.hpp"
#include "cli/reply.hpp"
#include "cli/statistics.hpp"
#include "cli/terminal/interrupt.hpp"

namespace waste::cli {
namespace {

class RunCommand final : public Command {
  void declare(Flags& flags) override {
    engine_.declare(flags);
    input_.declare(flags);
    replier_.declare(flags);
    flags.add_switch("--learn", "Record the experts used, for later runs to preload", learn_);
  }

  void run(Console& console) override {
    input_.read(console);
    const Interrupt interrupt;
    engine_.with_engine(console, interrupt.token(), [&](const Engine& engine) {
      answer(engine, console, interrupt.token());
      console.report(stats_line(engine.stats()));
      interrupt.check();
      if (learn_) console.note(fmt::format("recorded the experts used in {}", engine.save_usage().string()));
    });
  }

  void answer(const Engine& engine, Console& console, const std::stop_token& stop) {
    replier_.choose_format(engine, console, !input_.is_ids());
    const Prompt prompt = make_prompt(engine);
    note_images(engine, input_.message().images, console);
    Session session(engine);
    Replier::prefill(engine, session, prompt, console, stop);

    if (input_.is_ids()) {
      const char* separator = "";
      replier_.generate(session, console, stop, [&](const Piece& piece) {
        return fmt::format("{}{}", std::exchange(separator, " "), piece.token);
      });
      return;
    }
    if (!replier_.uses_chat_format()) console.print(input_.message().text);
    replier_.generate(session, console, stop);
  }

  Prompt make_prompt(const Engine& engine) const {
    if (!replier_.uses_chat_format()) return input_.untemplated(engine);
    std::vector<Message> messages = replier_.opening();
    messages.push_back(input_.message());
    return engine.tokenizer().chat_prompt(messages);
  }

  EngineFlags engine_;
  PromptInput input_;
  Replier replier_;
  bool learn_ = false;
};

}  // namespace

CommandEntry run_command() { return command_entry<RunCommand>("run", "Answer one prompt"); }

}  // namespace waste::cli
