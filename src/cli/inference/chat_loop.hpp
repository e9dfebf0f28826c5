#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "cli/inference/replier.hpp"
#include "cli/input/context_limit.hpp"
#include "cli/terminal/console.hpp"
#include "cli/terminal/line_reader.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// Answers lines until the input ends. The messages are the conversation; the session only saves computing them again,
/// so no failure in it loses any.
class ChatLoop {
 public:
  /// The conversation may hold `image_room_bytes` of image files.
  ChatLoop(const Engine& engine, std::filesystem::path model, std::uint64_t image_room_bytes, Replier& replier,
           Console& console);

  void run(std::vector<Image> first_images);

 private:
  /// Returns false at the end of input.
  bool take_line();
  /// Returns false if the line is a message.
  bool obey(std::string_view line);
  void reset();
  void save(const std::filesystem::path& file) const;
  void load(const std::filesystem::path& file);
  void attach(const std::filesystem::path& file);
  void drop_unsent_images();
  void take_turn(std::string text, const std::stop_token& stop);

  const Engine& engine_;
  std::filesystem::path model_;
  std::uint64_t image_room_bytes_;
  Replier& replier_;
  Console& console_;
  ContextLimit limit_;
  LineReader reader_;
  std::optional<Session> session_;
  Conversation conversation_;
  std::vector<Image> images_;  ///< for the next message
};

}  // namespace waste::cli
