#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace waste::text {

/// Cuts text into the successive matches of a pattern. Thread-safe.
class Splitter {
 public:
  /// `pattern`, in PCRE2's syntax, must match at least one character wherever it is tried.
  explicit Splitter(std::string_view pattern);

  /// `text` must be valid UTF-8.
  void split(std::string_view text, const std::function<void(std::string_view)>& on_piece) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace waste::text
