#include "text/unicode.hpp"

#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <utility>

#include "text/newer_characters.hpp"

namespace waste::text {
namespace {

UChar32 first_code(std::string_view text) {
  UChar32 code = 0;
  std::size_t at = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro
  U8_NEXT(reinterpret_cast<const std::uint8_t*>(text.data()), at, text.size(), code);
  return code;
}

bool is_in_unicode_9(UChar32 character) {
  if (character < 0x500) return true;
  UVersionInfo age{};
  u_charAge(character, age);
  return age[0] != 0 && age[0] <= 9;
}

/// Passes on the parts of `text`, starting a new one at each character for which `starts_part` is true.
template <class Predicate>
void cut_where(std::string_view text, Predicate starts_part, const std::function<void(std::string_view)>& on_part) {
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size();) {
    UChar32 character = 0;
    std::size_t end = at;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro
    U8_NEXT(reinterpret_cast<const std::uint8_t*>(text.data()), end, text.size(), character);
    if (starts_part(character)) {
      on_part(text.substr(start, at - start));
      start = at;
    }
    at = end;
  }
  on_part(text.substr(start));
}

/// By ICU's C interface, which needs UTF-16 but links whichever compiler built it. What is not UTF-8 is left alone.
std::string normalised(const UNormalizer2* form, std::string_view text) {
  constexpr std::int32_t most_growth = 3;  // in NFC, and again from UTF-16 to UTF-8
  if (text.size() > INT32_MAX / (most_growth * most_growth)) throw std::bad_alloc();
  auto length = static_cast<std::int32_t>(text.size());
  UErrorCode status = U_ZERO_ERROR;
  std::u16string given(text.size(), u'\0');
  u_strFromUTF8(given.data(), length, &length, text.data(), static_cast<std::int32_t>(text.size()), &status);
  if (U_FAILURE(status) || unorm2_quickCheck(form, given.data(), length, &status) == UNORM_YES) {
    return std::string(text);
  }
  std::u16string composed(most_growth * length, u'\0');
  length = unorm2_normalize(form, given.data(), length, composed.data(), most_growth * length, &status);
  std::string bytes(most_growth * length, '\0');
  u_strToUTF8(bytes.data(), most_growth * length, &length, composed.data(), length, &status);
  if (U_FAILURE(status)) throw std::bad_alloc();
  bytes.resize(length);
  return bytes;
}

/// As Python's str.isspace().
bool is_python_space(UChar32 character) {
  return (character >= 0x09 && character <= 0x0D) || (character >= 0x1C && character <= 0x1F) || character == 0x85 ||
         (U_GET_GC_MASK(character) & U_GC_Z_MASK) != 0;
}

}  // namespace

std::string to_nfc(std::string_view text) {
  constexpr std::size_t most_marks = 256;
  constexpr std::size_t usual_part = 4096;
  UErrorCode status = U_ZERO_ERROR;
  const UNormalizer2* nfc = unorm2_getNFCInstance(&status);
  if (U_FAILURE(status)) throw std::bad_alloc();
  std::size_t marks = 0;
  std::size_t in_part = 0;
  bool after_newer = false;
  const auto stands_apart = [&](UChar32 character) {
    const bool newer = character < 0 || !is_in_unicode_9(character);
    const bool apart = std::exchange(after_newer, newer) || newer;
    marks = (U_GET_GC_MASK(character) & (U_GC_MN_MASK | U_GC_MC_MASK)) != 0 ? marks + 1 : 0;
    return apart || (marks != 0 && marks % most_marks == 0) ||
           (++in_part > usual_part && unorm2_hasBoundaryBefore(nfc, character) != 0);
  };
  std::string normal;
  cut_where(text, stands_apart, [&](std::string_view part) {
    in_part = 0;
    normal += normalised(nfc, part);
  });
  return normal;
}

std::optional<std::string> with_older_characters(std::string_view text) {
  std::optional<std::string> older;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (static_cast<unsigned char>(text[at]) < 0xE0) continue;
    const UChar32 code = first_code(text.substr(at));
    const auto* range = std::ranges::lower_bound(newer_characters, code, {}, &NewerCharacters::last);
    if (range == std::end(newer_characters) || code < range->first) continue;
    if (!older) older = text;
    std::size_t place = at;
    U8_APPEND_UNSAFE(older->data(), place, range->stand_in);
  }
  return older;
}

std::string_view first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  return text.substr(0, lead < 0xC0 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4);
}

std::size_t leading_space_bytes(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size() && u_isUWhiteSpace(first_code(text.substr(at))))
    at += first_character(text.substr(at)).size();
  return at;
}

std::size_t trailing_space_bytes(std::string_view text) {
  std::size_t end = text.size();
  for (std::size_t at = end; at-- > 0;) {
    if ((text[at] & 0xC0) == 0x80) continue;
    if (!u_isUWhiteSpace(first_code(text.substr(at)))) break;
    end = at;
  }
  return text.size() - end;
}

void cut_long_runs(std::string_view text, const std::function<void(std::string_view)>& on_part) {
  constexpr std::size_t longest_part = 400'000;
  constexpr std::size_t longest_run = 25'000;
  std::size_t seen = 0;
  std::size_t run = 0;
  bool in_space = false;
  const auto too_long = [&](UChar32 character) {
    const bool space = is_python_space(character);
    if (space != in_space) run = 0;
    in_space = space;
    const bool cut = run == longest_run || (seen != 0 && seen % longest_part == 0);
    run = cut ? 1 : run + 1;
    ++seen;
    return cut;
  };
  cut_where(text, too_long, on_part);
}

}  // namespace waste::text
