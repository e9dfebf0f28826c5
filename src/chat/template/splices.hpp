#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/random_id.hpp"

namespace waste::chat {

/// Lets our own markup pass through a template inside a client's text, as placeholders that no client can guess.
class Splices {
 public:
  /// The placeholder for `markup`, of which there may be 26 kinds.
  std::string add(std::string_view markup);

  struct Found {
    std::string_view before;
    std::string_view markup;  ///< empty at the end of the text
  };
  /// Removes from `text` all up to the end of the first placeholder.
  Found take(std::string_view& text) const;

 private:
  std::string key_ = random_id("splice");
  std::vector<std::string> markup_;
};

}  // namespace waste::chat
