#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <optional>
#include <utility>

#include "cli/command.hpp"
#include "cli/conversation.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/input.hpp"
#include "cli/reply.hpp"
#include "cli/statistics.hpp"
#include "cli/terminal/interrupt.hpp"
#include "cli/terminal/line_reader.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/strings.hpp"
#include "support/text_file.hpp"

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

/// The messages are the conversation. The session only saves computing them again, so no failure in it loses any.
class ChatLoop {
 public:
  ChatLoop(const Engine& engine, const Replier& replier, Console& console)
      : engine_(engine), replier_(replier), console_(console), reader_(console) {}

  void run(std::vector<Image> first_images) {
    reset();
    images_ = std::move(first_images);
    console_.print(chat_banner);
    while (const std::optional<std::string> line = reader_.next()) {
      if (!obey(trim(*line))) take_turn(*line);
    }
  }

 private:
  /// Returns false if the line is a message.
  bool obey(std::string_view line) try {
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

  void reset() {
    messages_ = replier_.opening();
    images_.clear();
    session_.emplace(engine_);
  }

  void save(const std::filesystem::path& file) const {
    session_->save(file, encode_conversation(messages_));
    console_.note(fmt::format("saved {} messages to {}", messages_.size(), file.string()));
  }

  void load(const std::filesystem::path& file) {
    messages_ = decode_conversation(session_->load(file), file.string());
    images_.clear();
    console_.note(fmt::format("loaded {} messages from {}", messages_.size(), file.string()));
  }

  void attach(const std::filesystem::path& file) {
    Image image = read_image(file);
    note_images(engine_, {&image, 1}, console_);
    images_.push_back(std::move(image));
  }

  void take_turn(const std::string& line) {
    const Interrupt interrupt;
    try {
      std::string text = decode_text(line + '\n', "the message");
      text.pop_back();
      reply_to({"user", std::move(text), images_}, interrupt.token());
    } catch (const Error& error) {
      const bool harmless = error.code() == ErrorCode::cancelled || error.code() == ErrorCode::context_full;
      if (!harmless && !reader_.interactive()) throw;
      console_.error(fmt::format("{}; that message was left out of the conversation", error.what()));
      if (!harmless) images_.clear();
    }
    if (Interrupt::caught() == SIGTERM) fail(ErrorCode::cancelled, "interrupted");
  }

  void reply_to(Message message, const std::stop_token& stop) {
    std::vector<Message> messages = messages_;
    messages.push_back(std::move(message));
    const Tokenizer& tokenizer = engine_.tokenizer();
    Prompt prompt = replier_.uses_chat_format() ? tokenizer.chat_prompt(messages) : raw_prompt(tokenizer, messages);
    prompt = continuing(tokenizer, session_->content(), std::move(prompt));
    Replier::prefill(engine_, *session_, prompt, console_, stop);
    messages.push_back({"assistant", replier_.generate(*session_, console_, stop).text, {}});
    messages_ = std::move(messages);
    images_.clear();
  }

  const Engine& engine_;
  const Replier& replier_;
  Console& console_;
  LineReader reader_;
  std::optional<Session> session_;
  std::vector<Message> messages_;
  std::vector<Image> images_;  ///< for the next message
};

class ChatCommand final : public Command {
  void declare(Flags& flags) override {
    engine_.options.snapshots = true;
    engine_.declare(flags);
    declare_images(flags, image_files_);
    replier_.declare(flags);
  }

  void run(Console& console) override {
    std::vector<Image> images = read_images(image_files_);
    std::optional<Interrupt> while_loading(std::in_place);
    engine_.with_engine(console, while_loading->token(), [&](const Engine& engine) {
      while_loading->check();
      while_loading.reset();
      replier_.choose_format(engine, console);
      if (!replier_.uses_chat_format()) console.note("no chat format is in use; each line continues the text so far");
      note_images(engine, images, console);
      ChatLoop(engine, replier_, console).run(std::move(images));
    });
  }

  EngineFlags engine_;
  Replier replier_;
  std::vector<std::filesystem::path> image_files_;
};

}  // namespace

CommandEntry chat_command() { return command_entry<ChatCommand>("chat", "Hold a conversation, a message per line"); }

}  // namespace waste::cli
