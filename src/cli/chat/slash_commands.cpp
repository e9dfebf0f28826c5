// ChatLoop's commands.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cli/chat/chat_loop.hpp"
#include "cli/chat/saved_chat.hpp"
#include "cli/inference/statistics.hpp"
#include "cli/input/images.hpp"
#include "cli/terminal/typed_text.hpp"
#include "support/fail.hpp"
#include "support/home.hpp"
#include "support/strings.hpp"

namespace waste::cli {
namespace {

constexpr std::string_view keys_help = R"(
  Alt-Enter             Start a new line; so does Enter between """ and """
  Up, Down, Ctrl-R      Find what was typed before
  Ctrl-C                Stop the reply, or clear what is typed
)";

std::string_view unquoted(std::string_view text) {
  if (const auto content = block_content(text)) return *content;
  const bool quoted = text.size() >= 2 && (text.front() == '\'' || text.front() == '"') &&
                      text.find(text.front(), 1) == text.size() - 1;
  return quoted ? text.substr(1, text.size() - 2) : text;
}

/// No shell has seen the name, so this undoes the quotes or backslashes that dropping a file on a terminal adds, and
/// expands ~/.
std::filesystem::path typed_path(std::string_view command, std::string_view typed) {
  std::string name(unquoted(typed));
  if (name.empty()) fail(ErrorCode::invalid_argument, "{} needs a file's name", command);
  if (name.size() == typed.size() && std::filesystem::path::preferred_separator != '\\') {
    for (auto at = name.find('\\'); at < name.size() - 1; at = name.find('\\', at + 1)) name.erase(at, 1);
  }
  return expand_home(name).value_or(name);
}

/// Takes the first word off `text`. An equals sign ends it too.
std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t\n="));
  text = trim(text.substr(word.size()));
  if (text.starts_with('=')) text = trim(text.substr(1));
  return word;
}

}  // namespace

std::span<const ChatLoop::SlashCommand> ChatLoop::slash_commands() {
  static constexpr auto commands = std::to_array<SlashCommand>({
      {"/file", "FILE", "Attach a text file or an image to the next message", &ChatLoop::on_file},
      {"/image", "FILE", "Attach an image, whatever its name", &ChatLoop::on_image},
      {"/system", "[TEXT]", R"(Show or replace the system message; "" removes it)", &ChatLoop::on_system},
      {"/set", "[NAME VALUE]", "List the settings, or change one: /set temp 0.7", &ChatLoop::on_set},
      {"/retry", "", "Answer the last message again", &ChatLoop::on_retry},
      {"/undo", "", "Take back the last message and its reply", &ChatLoop::on_undo},
      {"/reset", "", "Start again, with the same system message", &ChatLoop::on_reset},
      {"/save", "FILE", "Write the conversation and the model's state", &ChatLoop::on_save},
      {"/load", "FILE", "Go on from a saved conversation", &ChatLoop::on_load},
      {"/stats", "", "Show the speed, and how full the context is", &ChatLoop::on_stats},
      {"/help", "", "Show this", &ChatLoop::on_help},
      {"/bye", "", "End the chat, as Ctrl-D does", &ChatLoop::on_bye},
      {"/clear", "", "", &ChatLoop::on_reset},
      {"/?", "", "", &ChatLoop::on_help},
      {"/", "", "", &ChatLoop::on_help},
      {"/exit", "", "", &ChatLoop::on_bye},
      {"/quit", "", "", &ChatLoop::on_bye},
  });
  return commands;
}

void ChatLoop::on_file(std::string_view name) {
  const std::filesystem::path file = typed_path("/file", name);
  is_image_file(file) ? on_image(name) : attachments_.add_text(file, limit_, replier_.is_raw(), console_);
}

void ChatLoop::on_image(std::string_view name) {
  const std::filesystem::path file = typed_path("/image", name);
  std::uint64_t held = total_bytes(attachments_.images());
  for (const Message& message : transcript_.messages) held += total_bytes(message.images);
  std::vector<Image> read = read_images({&file, 1}, model_, image_room_bytes_ - std::min(held, image_room_bytes_));
  note_images(engine_, read, console_);
  attachments_.add_image(std::move(read.front()));
}

void ChatLoop::on_system(std::string_view text) {
  if (text.empty()) {
    const std::string system = transcript_.system();
    return system.empty() ? console_.note("there is no system message") : console_.print(system + '\n');
  }
  const std::string system(unquoted(text));
  limit_.check_text(system, replier_.is_raw());
  settings_.set("system", system, engine_);
  transcript_.set_system(system);
  session_has_withdrawn_text_ = true;
  console_.note(system.empty() ? "the system message is removed" : "the system message is set");
}

void ChatLoop::on_set(std::string_view setting) {
  std::string_view name = take_word(setting);
  if (name == "parameter") name = take_word(setting);  // as Ollama has it
  if (name.empty()) return console_.print(settings_.table());
  if (ascii_lower(trim(name, "-")) == "system") return on_system(setting);
  if (setting.empty() && (name == "think" || name == "nothink")) {
    setting = name == "think" ? "on" : "off";
    name = "think";
  }
  if (setting.empty()) fail(ErrorCode::invalid_argument, "/set {} needs a value; /set lists the settings", name);
  const std::string value(unquoted(setting));
  console_.note(fmt::format("{} is now {}", settings_.set(name, value, engine_), setting));
}

void ChatLoop::on_retry(std::string_view) {
  const std::size_t dropped = transcript_.turns_dropped;
  const std::vector<Message> turn = transcript_.take_last_turn();
  if (turn.empty()) fail(ErrorCode::invalid_argument, "there is no message to answer again");
  transcript_.turns_dropped = std::min(dropped, transcript_.turns());
  try {
    take_turn(turn.front());
  } catch (const Error& error) {
    transcript_.messages.insert(transcript_.messages.end(), turn.begin(), turn.end());
    fail(error.code(), "{}; the earlier reply stands", error.what());
  }
  if (transcript_.messages.back().text == turn.back().text) {
    console_.note("that is the same reply; /set temp 0.8, or another /set seed, lets it vary");
  }
}

void ChatLoop::on_undo(std::string_view) {
  if (transcript_.take_last_turn().empty()) fail(ErrorCode::invalid_argument, "there is no message to take back");
  session_has_withdrawn_text_ = true;
  console_.note("the last message and its reply are taken back");
}

void ChatLoop::on_reset(std::string_view) {
  transcript_ = {replier_.opening()};
  attachments_ = {};
  session_.emplace(engine_);
  console_.note("the conversation is cleared");
}

void ChatLoop::on_save(std::string_view name) {
  const std::filesystem::path file = typed_path("/save", name);
  const auto is_this = [&](const std::filesystem::path& other) {
    std::error_code absent;
    return std::filesystem::equivalent(file, other, absent);
  };
  if (std::ranges::any_of(not_loaded_, is_this)) {
    fail(ErrorCode::invalid_argument,
         "{} could not be loaded, so it is not replaced; choose another name, or remove it", file.string());
  }
  if (std::exchange(session_has_withdrawn_text_, false)) session_.emplace(engine_);
  session_->save(file, encode_conversation(transcript_));
  console_.note(fmt::format("saved {} messages to {}", transcript_.messages.size(), file.string()));
}

void ChatLoop::on_load(std::string_view name) {
  const std::filesystem::path file = typed_path("/load", name);
  std::erase(not_loaded_, file);
  if (std::error_code absent; std::filesystem::exists(file, absent)) not_loaded_.push_back(file);
  load(file);
  std::erase(not_loaded_, file);
}

void ChatLoop::load(const std::filesystem::path& file) {
  const std::string note = session_->load(file);
  session_has_withdrawn_text_ = true;  // unless the note is a chat's
  transcript_ = decode_conversation(note, file.string());
  session_has_withdrawn_text_ = false;
  console_.note(fmt::format("loaded {} messages from {}", transcript_.messages.size(), file.string()));
  attachments_.drop(console_);
  if (replier_.has_system() && transcript_.system() != replier_.opening().front().text) {
    console_.warn(fmt::format("{} goes on as it began, without this --system; /reset brings that back", file.string()));
  }
}

void ChatLoop::on_stats(std::string_view) {
  const std::size_t used = positions_used();
  console_.print(fmt::format("{}\n[context: {} of {} tokens, {}% full]\n", stats_line(engine_.stats()), used,
                             limit_.context, 100 * used / limit_.context));
}

void ChatLoop::on_help(std::string_view) {
  std::string text;
  for (const SlashCommand& command : slash_commands()) {
    if (command.help.empty()) continue;
    text += fmt::format("  {:<22}{}\n", fmt::format("{} {}", command.name, command.argument), command.help);
  }
  console_.print(text.append(keys_help));
}

}  // namespace waste::cli
