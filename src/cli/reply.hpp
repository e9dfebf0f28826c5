#pragma once

#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// What `run` and `chat` share: the flags that shape a reply, and making one.
class Replier {
 public:
  void declare(Flags& flags);

  /// Settles whether prompts take the model's chat format, and says so if that leaves --system unused.
  void choose_format(const Engine& engine, Console& console, bool format_allowed = true);
  bool uses_chat_format() const { return uses_chat_format_; }
  /// The system message, if there is one to use.
  std::vector<Message> opening() const;

  /// Computes what `session` lacks of `prompt`, showing progress. Throws if that would leave no room for a reply.
  static void prefill(const Engine& engine, Session& session, const Prompt& prompt, Console& console,
                      const std::stop_token& stop);

  /// Prints what `show` makes of each piece as it comes, and ends the line.
  Reply generate(Session& session, Console& console, const std::stop_token& stop,
                 const std::function<std::string(const Piece&)>& show = {}) const;

 private:
  GenerateOptions options_{.max_tokens = 128};
  std::string system_;
  std::string context_advice_;
  bool raw_ = false;
  bool uses_chat_format_ = false;
};

/// Reports the positions that each image takes. Throws at one that the model cannot read.
void note_images(const Engine& engine, std::span<const Image> images, Console& console);

}  // namespace waste::cli
