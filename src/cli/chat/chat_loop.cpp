#include "cli/chat/chat_loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "cli/inference/prompts.hpp"
#include "cli/terminal/interrupt.hpp"
#include "cli/terminal/typed_text.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::cli {

ChatLoop::ChatLoop(const Engine& engine, std::filesystem::path model, std::uint64_t image_room_bytes, Replier& replier,
                   LineReader& reader, Console& console)
    : engine_(engine),
      model_(std::move(model)),
      image_room_bytes_(image_room_bytes),
      replier_(replier),
      reader_(reader),
      console_(console),
      limit_{engine.tokenizer(), engine.plan().context, engine.info().trained_context},
      settings_(replier),
      transcript_{replier.opening()},
      session_(engine) {}

void ChatLoop::run(std::vector<Image> first_images) {
  for (Image& image : first_images) attachments_.add_image(std::move(image));
  console_.print("/help lists the commands. Ctrl-C stops a reply and Ctrl-D ends the chat.\n");
  while (!ended_) {
    take_entry();
    if (Interrupt::caught() == SIGTERM) fail(ErrorCode::cancelled, "interrupted");
  }
  attachments_.drop(console_);
  if (failures_ > 0 && !reader_.interactive()) {
    fail(ErrorCode::invalid_argument, "{} of the chat's messages and commands failed", failures_);
  }
}

void ChatLoop::take_entry() try {
  const std::optional<LineReader::Entry> entry =
      reader_.next(fullness(), [this](std::size_t bytes) { limit_.check_size(bytes); });
  ended_ = !entry;
  if (!entry || trim(entry->text).empty() || (!entry->quoted && obey(trim(entry->text)))) return;
  try {
    take_turn(attachments_.before(entry->text));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::cancelled) attachments_.drop(console_);  // or every later message would fail too
    throw;
  }
  attachments_ = {};
} catch (const Error& error) {
  const bool harmless = error.code() == ErrorCode::cancelled || error.code() == ErrorCode::context_full;
  if (!harmless && !reader_.interactive()) throw;
  report_failure(fmt::format("{}; that message was left out of the conversation", error.what()));
}

bool ChatLoop::obey(std::string_view text) try {
  const std::string_view word = command_word(text);
  if (word.empty()) return false;
  const auto commands = slash_commands();
  const auto command = std::ranges::find(commands, ascii_lower(word), &SlashCommand::name);
  if (command == commands.end()) {
    if (text.find('\n') != std::string_view::npos) return false;
    fail(ErrorCode::invalid_argument, R"(there is no command {0}; /help lists them, and """{0}""" sends it as text)",
         word);
  }
  const std::string_view argument = trim(text.substr(word.size()));
  if (command->argument.empty() && !argument.empty()) {
    fail(ErrorCode::invalid_argument, R"({0} takes nothing after it; """{0} ...""" sends it as text)", word);
  }
  (this->*command->obey)(argument);
  return true;
} catch (const Error& error) {
  report_failure(error.what());
  return true;
}

void ChatLoop::report_failure(std::string_view message) {
  ++failures_;
  console_.error(message);
}

void ChatLoop::take_turn(Message message) {
  limit_.check_text(message.text, replier_.is_raw());
  const Interrupt interrupt;
  const std::size_t dropped_before = transcript_.turns_dropped;
  transcript_.messages.push_back(std::move(message));
  try {
    const Prompt prompt = continuing(engine_.tokenizer(), session_->content(), make_room());
    session_has_withdrawn_text_ = true;  // unless there is a reply
    std::string reply = replier_.reply(engine_, *session_, prompt, console_, interrupt.token());
    session_has_withdrawn_text_ = false;
    transcript_.messages.push_back({"assistant", std::move(reply), {}});
  } catch (...) {
    transcript_.messages.pop_back();
    transcript_.turns_dropped = dropped_before;
    throw;
  }
}

Prompt ChatLoop::make_room() {
  const auto positions = [this](const Conversation& view) {
    return engine_.positions(replier_.prompt_for(engine_, view));
  };
  const std::size_t reply_room = std::clamp<std::size_t>(limit_.context / 4, 1, replier_.max_tokens());
  const std::size_t dropped = transcript_.turns_to_drop(limit_.context, reply_room, positions);
  Prompt prompt = replier_.prompt_for(engine_, transcript_.view(dropped));
  Replier::require_room(engine_, prompt);
  if (std::exchange(transcript_.turns_dropped, dropped) < dropped) {
    console_.warn(fmt::format(
        "the context of {} tokens is full, so the model no longer sees the oldest {}; /save still keeps all",
        limit_.context, dropped == 1 ? "turn" : fmt::format("{} turns", dropped)));
  }
  return prompt;
}

std::size_t ChatLoop::positions_used() const {
  if (!session_has_withdrawn_text_ && !session_->content().tokens.empty())
    return engine_.positions(session_->content());
  if (transcript_.turns() == 0) return 0;
  try {
    return engine_.positions(replier_.prompt_for(engine_, transcript_.view()));
  } catch (const Error&) {
    return 0;  // the next message will say why
  }
}

std::string ChatLoop::fullness() const {
  constexpr std::size_t least_shown_percent = 50;
  const std::size_t percent = reader_.interactive() ? 100 * positions_used() / limit_.context : 0;
  return percent < least_shown_percent ? "" : fmt::format("[{}% full] ", percent);
}

}  // namespace waste::cli
