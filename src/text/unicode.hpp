#pragma once
// Steps of tokenizers that need the properties of characters. `text` must be valid UTF-8.

#include <functional>
#include <string>
#include <string_view>

namespace waste::text {

/// Normalisation form C. Marks are not reordered across more than 256 others, which would take quadratic time.
std::string to_nfc(std::string_view text);

/// Cuts every 400,000 characters, and after every 25,000 of a run of whitespace or of anything else.
void cut_long_runs(std::string_view text, const std::function<void(std::string_view)>& on_part);

}  // namespace waste::text
