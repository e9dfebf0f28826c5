#include "support/text_file.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "support/fail.hpp"
#include "support/utf8.hpp"

namespace waste {
namespace {

std::string utf16_to_utf8(std::string_view bytes, bool big_endian, std::string_view source) {
  if (bytes.size() % 2 != 0) fail(ErrorCode::bad_file, "{} is UTF-16 text that ends inside a character", source);
  const auto unit = [&](std::size_t at) {
    const auto high = static_cast<unsigned char>(bytes[at + (big_endian ? 0 : 1)]);
    return high << 8 | static_cast<unsigned char>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    int point = unit(at);
    if ((point & 0xFC00) == 0xD800 && at + 2 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      point = 0x10000 + ((point & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    if (point == 0 || !utf8proc_codepoint_valid(point)) {
      fail(ErrorCode::bad_file, "{} is not valid UTF-16 text; save it as UTF-8", source);
    }
    std::array<utf8proc_uint8_t, 4> encoded{};
    text.append(encoded.begin(), encoded.begin() + utf8proc_encode_char(point, encoded.data()));
  }
  return text;
}

void require_utf8(std::string_view text, std::string_view source) {
  const std::size_t valid = valid_utf8_prefix(text);
  if (valid == text.size()) return;
  const auto line = 1 + std::ranges::count(text.substr(0, valid), '\n');
  fail(ErrorCode::bad_file, "{} is not UTF-8 or UTF-16 text (line {}); save it as UTF-8", source, line);
}

}  // namespace

std::string decode_text(std::string bytes, std::string_view source) {
  const std::string_view view = bytes;
  if (view.starts_with("\xFF\xFE") || view.starts_with("\xFE\xFF")) {
    bytes = utf16_to_utf8(view.substr(2), view[0] == '\xFE', source);
  } else if (view.size() >= 4 && (view[0] == 0) != (view[1] == 0) && (view[0] == 0) == (view[2] == 0) &&
             (view[1] == 0) == (view[3] == 0)) {
    bytes = utf16_to_utf8(view, view[0] == 0, source);  // no mark, but every other byte is zero
  } else {
    require_utf8(view, source);
    if (view.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  }
  std::size_t kept = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] != '\r' || bytes[at + 1] != '\n') bytes[kept++] = bytes[at];
  }
  bytes.resize(kept);
  return bytes;
}

}  // namespace waste
