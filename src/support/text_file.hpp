#pragma once

#include <string>
#include <string_view>

namespace waste {

/// Text as editors save it (UTF-8 or UTF-16, a byte-order mark, CRLF) as UTF-8 with LF. Anything else throws, naming
/// `source`.
std::string decode_text(std::string bytes, std::string_view source);

}  // namespace waste
