#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "cli/commands/command.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/inference/chat_loop.hpp"
#include "cli/inference/engine_run.hpp"
#include "cli/input/images.hpp"
#include "cli/terminal/interrupt.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

class ChatCommand final : public Command {
  void declare(Flags& flags) override {
    engine_.options.snapshots = true;
    engine_.declare(flags);
    declare_images(flags, image_files_);
    replier_.declare(flags);
  }

  void run(Console& console) override {
    std::vector<Image> images = read_images(image_files_, engine_.model, engine_.spare_bytes() / image_copies);
    const std::uint64_t image_room = set_aside_for_images(total_bytes(images));
    std::optional<Interrupt> while_loading(std::in_place);
    const auto use = [&](const Engine& engine) {
      while_loading->check();
      while_loading.reset();
      replier_.choose_form(engine, console);
      if (replier_.form() != Replier::Form::chat) console.note("each line continues the text so far");
      note_images(engine, images, console);
      ChatLoop(engine, engine_.model, image_room, replier_, console).run(std::move(images));
    };
    with_engine(engine_, console, while_loading->token(), use, [&](Json& stats) { replier_.add_stats(stats); });
  }

  /// Returns the bytes of image files that the conversation may hold.
  std::uint64_t set_aside_for_images(std::uint64_t first_bytes) {
    const std::uint64_t spare = engine_.spare_bytes();
    if (engine_.options.budget_bytes == 0 || !describe(engine_.model).has_vision) return spare;
    const std::uint64_t share = std::clamp(spare / 16 / image_copies, 256 * kib, 64 * mib);
    const std::uint64_t room = std::min(first_bytes + share, spare / image_copies);
    engine_.set_aside(room * image_copies);
    return room;
  }

  /// The conversation and the session each hold an image, and /save makes three more of each.
  static constexpr std::uint64_t image_copies = 8;

  EngineFlags engine_;
  Replier replier_;
  std::vector<std::filesystem::path> image_files_;
};

}  // namespace

CommandEntry chat_command() { return command_entry<ChatCommand>("chat", "Hold a conversation, a message per line"); }

}  // namespace waste::cli
