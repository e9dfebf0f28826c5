#pragma once

#include <string>
#include <vector>

#include "text/spellings.hpp"

namespace waste::text {

/// The normalizer of a tokenizer.json.
struct Normaliser {
  struct Step {
    enum class Kind { nfc, prepend, replace };
    Kind kind = Kind::nfc;
    std::string sought;  ///< for `replace`; not empty
    std::string content;
  };
  struct Result {
    std::string bytes;
    std::string marks;  ///< as in MarkedText; none after NFC
  };

  /// `text` must be valid UTF-8.
  Result apply(MarkedText text) const;
  bool composes() const;

  std::vector<Step> steps;
};

}  // namespace waste::text
