#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/chat/attachments.hpp"
#include "cli/chat/live_settings.hpp"
#include "cli/chat/transcript.hpp"
#include "cli/inference/replier.hpp"
#include "cli/input/context_limit.hpp"
#include "cli/terminal/console.hpp"
#include "cli/terminal/line_reader.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// Answers messages and obeys commands until the input ends. The transcript is the conversation; the session only saves
/// computing it again, so no failure in that loses any of it.
class ChatLoop {
 public:
  /// The conversation may hold `image_room_bytes` of image files.
  ChatLoop(const Engine& engine, std::filesystem::path model, std::uint64_t image_room_bytes, Replier& replier,
           LineReader& reader, Console& console);

  void load(const std::filesystem::path& file);
  /// Off a terminal, where nobody can try again, it throws at the end if any message or command failed.
  void run(std::vector<Image> first_images);

 private:
  struct SlashCommand {
    std::string_view name;
    std::string_view argument;  ///< its name in /help; empty if it takes none
    std::string_view help;      ///< empty for another name of a command
    void (ChatLoop::*obey)(std::string_view argument);
  };
  static std::span<const SlashCommand> slash_commands();

  void take_entry();
  /// Returns false if the text is a message.
  bool obey(std::string_view text);
  void report_failure(std::string_view message);

  void on_file(std::string_view name);
  void on_image(std::string_view name);
  void on_system(std::string_view text);
  void on_set(std::string_view setting);
  void on_retry(std::string_view);
  void on_undo(std::string_view);
  void on_reset(std::string_view);
  void on_save(std::string_view name);
  void on_load(std::string_view name);
  void on_stats(std::string_view);
  void on_help(std::string_view);
  void on_bye(std::string_view) { ended_ = true; }

  /// Adds the message and its reply to the transcript, or throws and adds neither.
  void take_turn(Message message);
  Prompt make_room();
  std::size_t positions_used() const;
  std::string fullness() const;

  const Engine& engine_;
  std::filesystem::path model_;
  std::uint64_t image_room_bytes_;
  Replier& replier_;
  LineReader& reader_;
  Console& console_;
  ContextLimit limit_;
  LiveSettings settings_;

  Transcript transcript_;
  Attachments attachments_;
  std::optional<Session> session_;
  bool session_has_withdrawn_text_ = false;  ///< which /save must not write
  std::vector<std::filesystem::path> not_loaded_;
  std::size_t failures_ = 0;
  bool ended_ = false;
};

}  // namespace waste::cli
