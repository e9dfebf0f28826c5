#include "text/unicode.hpp"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <cstdint>
#include <new>

namespace waste::text {
namespace {

/// Passes on the parts of `text`, starting a new one at each character for which `starts_part` is true.
template <class Predicate>
void cut_where(std::string_view text, Predicate starts_part, const std::function<void(std::string_view)>& on_part) {
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size();) {
    UChar32 character = 0;
    std::size_t end = at;
    U8_NEXT(reinterpret_cast<const std::uint8_t*>(text.data()), end, text.size(), character);
    if (starts_part(character)) {
      on_part(text.substr(start, at - start));
      start = at;
    }
    at = end;
  }
  on_part(text.substr(start));
}

/// As Python's str.isspace().
bool is_python_space(UChar32 character) {
  return (character >= 0x09 && character <= 0x0D) || (character >= 0x1C && character <= 0x1F) || character == 0x85 ||
         (U_GET_GC_MASK(character) & U_GC_Z_MASK) != 0;
}

}  // namespace

std::string to_nfc(std::string_view text) {
  constexpr std::size_t most_marks = 256;
  std::size_t marks = 0;
  const auto too_many_marks = [&](UChar32 character) {
    marks = (U_GET_GC_MASK(character) & (U_GC_MN_MASK | U_GC_MC_MASK)) != 0 ? marks + 1 : 0;
    return marks != 0 && marks % most_marks == 0;
  };
  std::string normal;
  icu::StringByteSink<std::string> sink(&normal);
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* nfc = icu::Normalizer2::getNFCInstance(status);
  cut_where(text, too_many_marks, [&](std::string_view part) {
    if (part.size() > INT32_MAX || U_FAILURE(status)) throw std::bad_alloc();
    nfc->normalizeUTF8(0, {part.data(), static_cast<std::int32_t>(part.size())}, sink, nullptr, status);
  });
  if (U_FAILURE(status)) throw std::bad_alloc();
  return normal;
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
