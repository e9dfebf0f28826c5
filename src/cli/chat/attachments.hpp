#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "cli/input/context_limit.hpp"
#include "cli/terminal/console.hpp"
#include "waste/conversation.hpp"

namespace waste::cli {

/// The files that wait for a chat's next message.
class Attachments {
 public:
  /// Throws, having read little, at a file that is not text or that cannot fit the context with the others.
  void add_text(const std::filesystem::path& file, const ContextLimit& limit, bool is_markup, Console& console);
  void add_image(Image image) { images_.push_back(std::move(image)); }

  const std::vector<Image>& images() const { return images_; }
  /// A user's message: the images, each text under its file's name, then `text`.
  Message before(const std::string& text) const { return {"user", texts_ + text, images_}; }

  /// Empties it, with a warning for each file. Returns whether there was any.
  bool drop(Console& console);

 private:
  std::vector<std::string> text_names_;
  std::string texts_;
  std::vector<Image> images_;
};

/// By its name.
bool is_image_file(const std::filesystem::path& file);

}  // namespace waste::cli
