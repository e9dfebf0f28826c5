#pragma once
// Steps of tokenizers that need the properties of characters. `text` must be valid UTF-8.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace waste::text {

/// Normalisation form C by Unicode 9, as in the tokenizers library. Marks are not reordered across more than 256
/// others, which would take quadratic time.
std::string to_nfc(std::string_view text);

/// `text` with each character that is newer than Unicode 14 replaced by an older one of the same category and length;
/// nothing if it has none. Patterns then match as in the tokenizers library, whichever Unicode PCRE2 knows.
std::optional<std::string> with_older_characters(std::string_view text);

/// Of a text that is not empty. Here the text may also be one byte that is not UTF-8.
std::string_view first_character(std::string_view text);
std::size_t leading_space_bytes(std::string_view text);
std::size_t trailing_space_bytes(std::string_view text);

/// Cuts every 400,000 characters, and after every 25,000 of a run of whitespace or of anything else.
void cut_long_runs(std::string_view text, const std::function<void(std::string_view)>& on_part);

}  // namespace waste::text
