#include "jinja/characters.hpp"

#include <unicode/stringoptions.h>
#include <unicode/ucasemap.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <new>

namespace waste::jinja {
namespace {

bool continues(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

bool has_category(char32_t code, std::uint32_t mask) { return (U_GET_GC_MASK(static_cast<UChar32>(code)) & mask) != 0; }

bool has_property(char32_t code, UProperty property) {
  return u_hasBinaryProperty(static_cast<UChar32>(code), property) != 0;
}

/// Unicode's Final_Sigma: after a cased letter and before none.
bool ends_word(std::string_view text, std::size_t begin, std::size_t end) {
  while (begin > 0 && has_property(character_before(text, begin).code, UCHAR_CASE_IGNORABLE)) {
    begin -= character_before(text, begin).bytes;
  }
  while (end < text.size() && has_property(character_at(text, end).code, UCHAR_CASE_IGNORABLE)) {
    end += character_at(text, end).bytes;
  }
  return begin > 0 && case_of(character_before(text, begin).code) != Case::none &&
         (end == text.size() || case_of(character_at(text, end).code) == Case::none);
}

}  // namespace

Character character_at(std::string_view text, std::size_t at) {
  UChar32 code = 0;
  std::size_t end = at;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro
  U8_NEXT_OR_FFFD(reinterpret_cast<const std::uint8_t*>(text.data()), end, text.size(), code);
  return {static_cast<char32_t>(code), end - at};
}

Character character_before(std::string_view text, std::size_t end) {
  do {
    --end;
  } while (continues(text[end]));
  return character_at(text, end);
}

std::size_t count_characters(std::string_view text) { return text.size() - std::ranges::count_if(text, continues); }

std::string encode_character(char32_t code) {
  std::array<char, U8_MAX_LENGTH> bytes{};
  std::size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, code);
  return {bytes.data(), length};
}

bool is_space(char32_t code) {
  return code == '\t' || code == 0x1F || is_line_break(code) || has_category(code, U_GC_ZS_MASK);
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

bool is_printable(char32_t code) { return code == ' ' || !has_category(code, U_GC_C_MASK | U_GC_Z_MASK); }
bool is_letter(char32_t code) { return has_category(code, U_GC_L_MASK); }
bool is_decimal(char32_t code) { return has_category(code, U_GC_ND_MASK); }
bool is_alphanumeric(char32_t code) { return has_category(code, U_GC_L_MASK | U_GC_N_MASK); }

bool is_digit(char32_t code) {
  return is_decimal(code) || u_getIntPropertyValue(static_cast<UChar32>(code), UCHAR_NUMERIC_TYPE) == U_NT_DIGIT;
}

Case case_of(char32_t code) {
  if (has_property(code, UCHAR_LOWERCASE)) return Case::lower;
  if (has_property(code, UCHAR_UPPERCASE)) return Case::upper;
  return has_category(code, U_GC_LT_MASK) ? Case::title : Case::none;
}

std::string change_case(std::string_view text, std::size_t at, Case wanted) {
  const auto [code, bytes] = character_at(text, at);
  const auto point = static_cast<UChar32>(code);
  if (bytes == 1) return {static_cast<char>(wanted == Case::lower ? u_tolower(point) : u_toupper(point))};
  if (wanted == Case::lower && code == U'\u03A3' && ends_word(text, at, at + bytes)) return "\u03C2";
  const auto size = static_cast<std::int32_t>(bytes);
  // ICU's C interface links whichever compiler built it.
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<UCaseMap, void (*)(UCaseMap*)> map(
      ucasemap_open("", U_TITLECASE_WHOLE_STRING | U_TITLECASE_NO_BREAK_ADJUSTMENT, &status), ucasemap_close);
  std::array<char, 16> changed{};  // three characters at most
  const auto apply = [&](auto mapping) {
    return mapping(map.get(), changed.data(), changed.size(), &text[at], size, &status);
  };
  const std::int32_t length = wanted == Case::lower   ? apply(ucasemap_utf8ToLower)
                              : wanted == Case::upper ? apply(ucasemap_utf8ToUpper)
                                                      : apply(ucasemap_utf8ToTitle);
  if (U_FAILURE(status)) throw std::bad_alloc();
  return {changed.data(), static_cast<std::size_t>(length)};
}

}  // namespace waste::jinja
