#pragma once

#include <string>
#include <string_view>

#include "support/json.hpp"
#include "text/token_table.hpp"

namespace waste::text {

/// The two long lists of a tokenizer.json, in the file's own alphabet.
struct TokenizerLists {
  // Bytes that UTF-8 lacks, since a token may hold a space or a newline.
  static constexpr char within_merge = '\xFE';
  static constexpr char after_merge = '\xFF';

  TokenTable vocab;
  std::string merges;  ///< for each: left, within_merge, right, after_merge
};

/// Returns the file less model.vocab and model.merges, which go to `lists`: as JSON values they would take fifteen
/// times the file's size. Throws, naming `source`.
Json read_tokenizer_json(std::string_view text, const std::string& source, TokenizerLists& lists);

}  // namespace waste::text
