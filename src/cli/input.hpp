#pragma once
// What users hand to the model: text from an argument, a file or a pipe, token ids, and images.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags/flags.hpp"
#include "cli/terminal/console.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// A text file in any form that editors save, or standard input for "-". Throws UsageError.
std::string read_text(const std::string& file);

/// Ids separated by commas or white space, with or without JSON's brackets. Throws UsageError.
std::vector<Token> parse_ids(std::string_view text);

Image read_image(const std::filesystem::path& file);

/// An operand that may come from --file or standard input instead.
class TextInput {
 public:
  /// `name` is the operand's.
  void declare(Flags& flags, const std::string& name, const std::string& help);
  bool given() const { return file_ || argument_; }
  /// Never empty. Throws UsageError.
  std::string read(Console& console) const;

 private:
  std::string name_;
  std::optional<std::string> argument_;
  std::optional<std::string> file_;
};

/// Adds --image.
void declare_images(Flags& flags, std::vector<std::filesystem::path>& files);
std::vector<Image> read_images(const std::vector<std::filesystem::path>& files);

/// The prompt of `run` and `eval`: a user's message, or token ids.
class PromptInput {
 public:
  void declare(Flags& flags);
  bool given() const { return text_.given() || is_ids() || !image_files_.empty(); }
  bool is_ids() const { return !ids_.empty(); }

  /// Reads the files. Call it before the slow opening of the engine.
  void read(Console& console);
  const Message& message() const { return message_; }
  /// The ids, or the message with no chat format.
  Prompt untemplated(const Engine& engine) const;

 private:
  TextInput text_;
  std::vector<Token> ids_;
  std::vector<std::filesystem::path> image_files_;
  Message message_;
};

}  // namespace waste::cli
