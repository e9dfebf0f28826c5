#include "text/unicode.hpp"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>
#include <new>

namespace waste::text {
namespace {

const utf8proc_uint8_t* utf8proc_bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// Passes on the parts of `text`, starting a new one at each character for which `starts_part` is true.
template <class Predicate>
void cut_where(std::string_view text, Predicate starts_part, const std::function<void(std::string_view)>& on_part) {
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size();) {
    utf8proc_int32_t character = 0;
    const auto length = utf8proc_iterate(utf8proc_bytes(text) + at, text.size() - at, &character);
    if (starts_part(character)) {
      on_part(text.substr(start, at - start));
      start = at;
    }
    at += length;
  }
  on_part(text.substr(start));
}

/// As Python's str.isspace().
bool is_python_space(utf8proc_int32_t character) {
  const auto category = utf8proc_category(character);
  return (character >= 0x09 && character <= 0x0D) || (character >= 0x1C && character <= 0x1F) || character == 0x85 ||
         category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

}  // namespace

std::string to_nfc(std::string_view text) {
  constexpr std::size_t most_marks = 256;
  std::size_t marks = 0;
  const auto too_many_marks = [&](utf8proc_int32_t character) {
    const auto category = utf8proc_category(character);
    marks = category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ? marks + 1 : 0;
    return marks != 0 && marks % most_marks == 0;
  };
  std::string normal;
  cut_where(text, too_many_marks, [&](std::string_view part) {
    utf8proc_uint8_t* mapped = nullptr;
    const auto length = utf8proc_map(utf8proc_bytes(part), part.size(), &mapped,
                                     static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
    const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
    if (length < 0) throw std::bad_alloc();
    normal.append(reinterpret_cast<const char*>(mapped), length);
  });
  return normal;
}

void cut_long_runs(std::string_view text, const std::function<void(std::string_view)>& on_part) {
  constexpr std::size_t longest_part = 400'000;
  constexpr std::size_t longest_run = 25'000;
  std::size_t seen = 0;
  std::size_t run = 0;
  bool in_space = false;
  const auto too_long = [&](utf8proc_int32_t character) {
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
