#include "support/utf8.hpp"

namespace waste {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct Sequence {
  std::size_t length;
  enum { whole, unfinished, invalid } state;
};

/// Table 3-7 of the Unicode standard. utf8proc cannot tell a character that is cut short from an invalid one.
Sequence first_sequence(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {1, Sequence::whole};
  if (lead < 0xC2 || lead > 0xF4) return {1, Sequence::invalid};
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (std::size_t at = 1; at < length; ++at, low = 0x80, high = 0xBF) {
    if (at == bytes.size()) return {at, Sequence::unfinished};
    const auto byte = static_cast<unsigned char>(bytes[at]);
    if (byte < low || byte > high) return {at, Sequence::invalid};
  }
  return {length, Sequence::whole};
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
