#pragma once

#include <filesystem>
#include <vector>

#include "cli/flags/engine_flags.hpp"
#include "cli/flags/flags.hpp"
#include "cli/input/text_input.hpp"
#include "cli/terminal/console.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// The prompt of `run` and `eval`: a user's message, or token ids.
class PromptInput {
 public:
  void declare(Flags& flags);
  bool given() const { return text_or_ids_given() || !image_files_.empty(); }
  bool text_or_ids_given() const { return text_.given() || is_ids(); }
  const std::vector<std::filesystem::path>& image_files() const { return image_files_; }
  bool is_ids() const { return !ids_.empty(); }

  /// Call it before the slow opening of the engine. It stops at text that the context cannot hold, and takes the memory
  /// of images out of the budget.
  void read(EngineFlags& engine, bool is_markup, Console& console);

  /// In place of read(): the same without images, and with no regard for the context.
  void read_at_any_length(Console& console);

  const Message& message() const { return message_; }
  Prompt ids_prompt() const { return {.tokens = ids_, .images = message_.images}; }
  StandardInput& standard_input() { return text_.standard_input(); }

 private:
  std::string read_text(const EngineFlags& engine, bool is_markup, Console& console);

  TextInput text_;
  std::vector<Token> ids_;
  std::vector<std::filesystem::path> image_files_;
  Message message_;
};

}  // namespace waste::cli
