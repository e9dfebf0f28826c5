#pragma once

#include <string>
#include <string_view>

#include "support/json.hpp"
#include "text/token_table.hpp"

namespace waste::text {

/// The two long lists of a tokenizer.json, in the file's own alphabet.
struct TokenizerLists {
  TokenTable vocab;
  std::string merges;  ///< "left right\n" for each
};

/// Returns the file less model.vocab and model.merges, which go to `lists`: as JSON values they would take fifteen
/// times the file's size. Throws, naming `source`.
Json read_tokenizer_json(std::string_view text, const std::string& source, TokenizerLists& lists);

}  // namespace waste::text
