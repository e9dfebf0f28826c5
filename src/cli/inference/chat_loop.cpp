#include "cli/inference/chat_loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "cli/inference/prompts.hpp"
#include "cli/inference/saved_chat.hpp"
#include "cli/inference/statistics.hpp"
#include "cli/input/images.hpp"
#include "cli/terminal/interrupt.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::cli {
namespace {

constexpr std::string_view chat_banner =
    "/reset, /save FILE, /load FILE, /image FILE, /stats. Ctrl-C stops a reply and Ctrl-D ends the chat.\n";

/// No shell has seen the name, so this undoes the quotes that dropping a file on a terminal adds, and expands ~/.
std::filesystem::path typed_path(std::string_view command, std::string_view name) {
  if (name.empty()) fail(ErrorCode::invalid_argument, "{} needs a file's name", command);
  if (name.size() > 2 && name.front() == name.back() && (name.front() == '\'' || name.front() == '"')) {
    name = name.substr(1, name.size() - 2);
  }
  const char* home = std::getenv("HOME");
  return name.starts_with("~/") && home != nullptr ? std::filesystem::path(home) / name.substr(2) : name;
}

std::string system_text(const std::vector<Message>& messages) {
  return !messages.empty() && messages.front().role == "system" ? messages.front().text : "";
}

}  // namespace

ChatLoop::ChatLoop(const Engine& engine, std::filesystem::path model, std::uint64_t image_room_bytes, Replier& replier,
                   Console& console)
    : engine_(engine),
      model_(std::move(model)),
      image_room_bytes_(image_room_bytes),
      replier_(replier),
      console_(console),
      limit_{engine.tokenizer(), engine.plan().context, engine.info().trained_context},
      reader_(console) {}

void ChatLoop::run(std::vector<Image> first_images) {
  reset();
  images_ = std::move(first_images);
  console_.print(chat_banner);
  while (take_line()) {
    if (Interrupt::caught() == SIGTERM) fail(ErrorCode::cancelled, "interrupted");
  }
  drop_unsent_images();
}

bool ChatLoop::take_line() try {
  std::optional<std::string> line = reader_.next([this](std::size_t bytes) { limit_.check_size(bytes); });
  if (!line) return false;
  if (obey(trim(*line))) return true;
  const Interrupt interrupt;
  take_turn(std::move(*line), interrupt.token());
  return true;
} catch (const Error& error) {
  const bool harmless = error.code() == ErrorCode::cancelled || error.code() == ErrorCode::context_full;
  if (!harmless && !reader_.interactive()) throw;
  console_.error(fmt::format("{}; that message was left out of the conversation", error.what()));
  if (!harmless) drop_unsent_images();
  return true;
}

bool ChatLoop::obey(std::string_view line) try {
  const std::string_view command = line.substr(0, line.find_first_of(" \t"));
  const std::string_view argument = trim(line.substr(command.size()));
  if (line == "/reset") {
    reset();
    console_.note("the conversation is cleared");
  } else if (line == "/stats") {
    console_.print(stats_line(engine_.stats()) + '\n');
  } else if (command == "/save") {
    save(typed_path(command, argument));
  } else if (command == "/load") {
    load(typed_path(command, argument));
  } else if (command == "/image") {
    attach(typed_path(command, argument));
  } else {
    return line.empty();
  }
  return true;
} catch (const Error& error) {
  console_.error(error.what());
  return true;
}

void ChatLoop::reset() {
  conversation_.messages = replier_.opening();
  images_.clear();
  session_.emplace(engine_);
}

void ChatLoop::save(const std::filesystem::path& file) const {
  session_->save(file, encode_conversation(conversation_.messages));
  console_.note(fmt::format("saved {} messages to {}", conversation_.messages.size(), file.string()));
}

void ChatLoop::load(const std::filesystem::path& file) {
  conversation_.messages = decode_conversation(session_->load(file), file.string());
  console_.note(fmt::format("loaded {} messages from {}", conversation_.messages.size(), file.string()));
  drop_unsent_images();
  if (replier_.has_system() && system_text(conversation_.messages) != system_text(replier_.opening())) {
    console_.warn(fmt::format("{} goes on as it began, without this --system; /reset brings that back", file.string()));
  }
}

void ChatLoop::attach(const std::filesystem::path& file) {
  std::uint64_t held = total_bytes(images_);
  for (const Message& message : conversation_.messages) held += total_bytes(message.images);
  std::vector<Image> read = read_images({&file, 1}, model_, image_room_bytes_ - std::min(held, image_room_bytes_));
  note_images(engine_, read, console_);
  images_.push_back(std::move(read.front()));
}

void ChatLoop::drop_unsent_images() {
  for (const Image& image : images_) console_.warn(fmt::format("{} was not sent with any message", image.name));
  images_.clear();
}

void ChatLoop::take_turn(std::string text, const std::stop_token& stop) {
  limit_.check_text(text, replier_.is_raw());
  std::vector<Message>& messages = conversation_.messages;
  messages.push_back({"user", std::move(text), images_});
  try {
    const Prompt prompt =
        continuing(engine_.tokenizer(), session_->content(), replier_.prompt_for(engine_, conversation_));
    Replier::require_room(engine_, prompt);
    messages.push_back({"assistant", replier_.reply(engine_, *session_, prompt, console_, stop), {}});
  } catch (...) {
    messages.pop_back();
    throw;
  }
  images_.clear();
}

}  // namespace waste::cli
