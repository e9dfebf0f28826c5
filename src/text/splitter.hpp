#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace waste::text {

/// What becomes of a pattern's matches. The text between two matches is a piece.
enum class Matches { isolated, removed, merged_with_previous, merged_with_next, contiguous };

/// Cuts text at the matches of a pattern. Thread-safe.
class Splitter {
 public:
  /// `pattern` is in PCRE2's syntax. With `inverted`, the text between matches counts as the matches.
  /// Throws ErrorCode::unsupported, naming the fault, if it is not valid or can match no text at all.
  explicit Splitter(std::string_view pattern, Matches matches = Matches::isolated, bool inverted = false);

  /// `text` must be valid UTF-8. No piece is empty.
  void split(std::string_view text, const std::function<void(std::string_view)>& on_piece) const;

 private:
  /// Whether a stretch joins the one before it.
  bool joins(bool after_match, bool is_match) const;

  std::shared_ptr<pcre2_real_code_8> code_;
  Matches matches_;
  bool inverted_;
};

}  // namespace waste::text
