#pragma once

#include <string>
#include <string_view>

namespace waste::text {

/// Respells a pattern of a tokenizer.json, which is Oniguruma's, so that PCRE2 matches the same. Covers what
/// tokenizers use: alternatives of characters, classes and properties with any quantifier, look-ahead, and groups that
/// do not repeat, since a repeated group can take exponential time. Throws ErrorCode::unsupported, naming the
/// construct, for the rest.
std::string translate_pattern(std::string_view oniguruma);

/// A pattern for PCRE2 that matches exactly `text`.
std::string literal_pattern(std::string_view text);

}  // namespace waste::text
