#include "cli/chat/chat.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "cli/chat/chat_loop.hpp"
#include "cli/inference/engine_run.hpp"
#include "cli/input/images.hpp"
#include "cli/terminal/interrupt.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

/// The conversation and the session each hold an image, and /save makes three more of each.
constexpr std::uint64_t image_copies = 8;

/// Returns the bytes of image files that the conversation may hold.
std::uint64_t set_aside_for_images(EngineFlags& engine, std::uint64_t first_bytes) {
  const std::uint64_t spare = engine.spare_bytes();
  if (engine.options.budget_bytes == 0 || !describe(engine.model).has_vision) return spare;
  const std::uint64_t share = std::clamp(spare / 16 / image_copies, 256 * kib, 64 * mib);
  const std::uint64_t room = std::min(first_bytes + share, spare / image_copies);
  engine.set_aside(room * image_copies);
  return room;
}

}  // namespace

void Chat::declare(Flags& flags) {
  flags.group("Chat");
  flags.add_choice("--history", "Keep what is typed on a terminal for later chats (default on)", keeps_history_,
                   {{"on", true}, {"off", false}});
  flags.group("Options");
  flags.add_text("--load", "FILE", "Go on from a conversation that /save wrote", saved_);
}

void Chat::hold(EngineFlags& engine_flags, Replier& replier, std::span<const std::filesystem::path> image_files,
                Console& console) const {
  if (std::error_code error; loads_conversation() && !std::filesystem::exists(saved_, error)) {
    fail(ErrorCode::io, "cannot load {}: there is no such file", saved_.string());
  }
  std::vector<Image> images = read_images(image_files, engine_flags.model, engine_flags.spare_bytes() / image_copies);
  const std::uint64_t image_room = set_aside_for_images(engine_flags, total_bytes(images));
  LineReader reader(console, keeps_history_);  // already, for what is typed while the model loads
  std::optional<Interrupt> while_loading(std::in_place);
  const auto use = [&](const Engine& engine) {
    replier.choose_form(engine, console);
    replier.check(engine);
    if (replier.form() != Replier::Form::chat) console.note("each line continues the text so far");
    note_images(engine, images, console);
    ChatLoop loop(engine, engine_flags.model, image_room, replier, reader, console);
    if (loads_conversation()) loop.load(saved_);
    while_loading->check();
    while_loading.reset();
    loop.run(std::move(images));
  };
  with_engine(engine_flags, console, while_loading->token(), use, [&](Json& stats) { replier.add_stats(stats); });
}

}  // namespace waste::cli
