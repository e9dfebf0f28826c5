#pragma once

#include <string>
#include <vector>

#include "grammar/rules.hpp"

namespace waste::grammar {

struct CharacterRange {
  char32_t first = 0;
  char32_t last = 0;
};

/// In any order, and they may overlap.
using Characters = std::vector<CharacterRange>;

Characters all_but(const Characters& characters);

enum class Spelling { json_string, raw };

/// Writes text as it stands inside a JSON string, or as it is, in which case it holds no mark.
class Speller {
 public:
  /// A choice of characters is offered without `avoided`, unless that is the only one.
  Speller(Rules& rules, Spelling spelling, char avoided = mark_begins)
      : rules_(rules), is_json_(spelling == Spelling::json_string), avoided_(avoided) {}

  Rules& rules() const { return rules_; }

  std::string text(const std::string& bytes) const;
  /// Never half of a surrogate pair. Throws std::runtime_error if that leaves none.
  std::string one_character(Characters characters) const;

 private:
  Rules& rules_;
  bool is_json_;
  char avoided_;
};

}  // namespace waste::grammar
