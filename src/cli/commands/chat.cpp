#include "cli/chat/chat.hpp"

#include "cli/commands/command.hpp"
#include "cli/input/images.hpp"

namespace waste::cli {
namespace {

class ChatCommand final : public Command {
  void declare(Flags& flags) override {
    engine_.options.snapshots = true;
    engine_.declare(flags);
    declare_images(flags, image_files_);
    replier_.declare(flags);
    chat_.declare(flags);
  }

  void run(Console& console) override { chat_.hold(engine_, replier_, image_files_, console); }

  EngineFlags engine_;
  Replier replier_;
  Chat chat_;
  std::vector<std::filesystem::path> image_files_;
};

}  // namespace

CommandEntry chat_command() { return command_entry<ChatCommand>("chat", "Hold a conversation"); }

}  // namespace waste::cli
