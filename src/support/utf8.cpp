#include "support/utf8.hpp"

#include <unicode/utf8.h>

#include <cstdint>

namespace waste {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct Sequence {
  std::size_t length;
  enum { whole, unfinished, invalid } state;
};

Sequence first_sequence(std::string_view bytes) {
  const auto* units = reinterpret_cast<const std::uint8_t*>(bytes.data());
  std::size_t length = 0;
  UChar32 character = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro
  U8_NEXT(units, length, bytes.size(), character);
  if (character >= 0) return {length, Sequence::whole};
  return {length, length == bytes.size() && U8_IS_LEAD(units[0]) ? Sequence::unfinished : Sequence::invalid};
}

}  // namespace

std::size_t valid_utf8_prefix(std::string_view bytes) {
  std::size_t at = 0;
  while (at < bytes.size()) {
    const Sequence next = first_sequence(bytes.substr(at));
    if (next.state != Sequence::whole) break;
    at += next.length;
  }
  return at;
}

bool is_valid_utf8(std::string_view bytes) { return valid_utf8_prefix(bytes) == bytes.size(); }

std::string repair_utf8(std::string_view bytes) {
  std::string text;
  Utf8Stream stream;
  stream.feed(bytes, text);
  stream.flush(text);
  return text;
}

void Utf8Stream::feed(std::string_view bytes, std::string& text) {
  held_ += bytes;
  std::string_view rest = held_;
  while (!rest.empty()) {
    const Sequence next = first_sequence(rest);
    if (next.state == Sequence::unfinished) break;
    text += next.state == Sequence::whole ? rest.substr(0, next.length) : replacement_character;
    rest.remove_prefix(next.length);
  }
  held_.erase(0, held_.size() - rest.size());
}

void Utf8Stream::flush(std::string& text) {
  if (!held_.empty()) text += replacement_character;
  held_.clear();
}

}  // namespace waste
