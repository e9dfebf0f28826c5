#pragma once

#include <string_view>
#include <vector>

#include "waste/tokenizer.hpp"

namespace waste::cli {

/// Ids separated by commas or white space, with or without JSON's brackets. Throws UsageError.
std::vector<Token> parse_ids(std::string_view text);

}  // namespace waste::cli
