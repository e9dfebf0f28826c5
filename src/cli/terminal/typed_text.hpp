#pragma once
// The little syntax of what is typed to a chat: /commands, and text between triple quotes.

#include <optional>
#include <string_view>

namespace waste::cli {

/// The slash and the letters that `text` starts with, if white space or nothing follows them. Otherwise empty, as for
/// "/etc/hosts" or "/* a comment */".
std::string_view command_word(std::string_view text);

/// Triple quotes that start a message, or come in a command's first line, and are not closed on their line. They are
/// closed by those that end a later line, unless these pair with others in between, as round a docstring.
class QuotedBlock {
 public:
  /// `text` has one line or more.
  explicit QuotedBlock(std::string_view text);

  bool is_open() const { return open_; }
  void add_line(std::string_view line);

 private:
  bool open_ = false;
  bool unpaired_ = false;
};

/// What stands between the triple quotes that begin and end `text`, less a line break next to either.
std::optional<std::string_view> block_content(std::string_view text);

}  // namespace waste::cli
