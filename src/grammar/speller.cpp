#include "grammar/speller.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "support/ordered_json.hpp"

namespace waste::grammar {
namespace {

/// Returns whether any was there.
bool remove_range(Characters& characters, CharacterRange gone) {
  Characters left;
  bool was_there = false;
  for (const auto [first, last] : characters) {
    was_there = was_there || (first <= gone.last && last >= gone.first);
    if (first < gone.first) left.push_back({first, std::min<char32_t>(last, gone.first - 1)});
    if (last > gone.last) left.push_back({std::max<char32_t>(first, gone.last + 1), last});
  }
  characters = std::move(left);
  return was_there;
}

bool remove_character(Characters& characters, char ascii) {
  return remove_range(characters, {static_cast<char32_t>(ascii), static_cast<char32_t>(ascii)});
}

}  // namespace

Characters all_but(const Characters& characters) {
  constexpr char32_t last_character = 0x10FFFF;
  Characters sorted = characters;
  std::ranges::sort(sorted, {}, &CharacterRange::first);
  Characters others;
  char32_t next = 0;
  for (const auto [first, last] : sorted) {
    if (first > next) others.push_back({next, first - 1});
    next = std::max<char32_t>(next, last + 1);
  }
  if (next <= last_character) others.push_back({next, last_character});
  return others;
}

std::string Speller::text(const std::string& bytes) const {
  if (!is_json_) return literal(unescaped(bytes));
  const std::string quoted = write_json(OrderedJson(bytes));
  return literal(std::string_view(quoted).substr(1, quoted.size() - 2));
}

std::string Speller::one_character(Characters characters) const {
  remove_range(characters, {0xD800, 0xDFFF});
  if (characters.empty()) throw std::runtime_error("it has a class with no character that the model can write");
  std::vector<std::string> choices;
  if (is_json_) {
    for (char ascii = 0; ascii <= '\\'; ++ascii) {
      const bool needs_escape = ascii < ' ' || ascii == '"' || ascii == '\\';
      if (needs_escape && remove_character(characters, ascii)) choices.push_back(text({ascii}));
    }
  } else {
    for (const char unwanted : {mark_begins, avoided_}) {
      if (remove_character(characters, unwanted) && characters.empty()) return text({unwanted});
    }
  }
  std::string plain;
  for (const auto [first, last] : characters) {
    plain += fmt::format("\\U{:08x}-\\U{:08x}", std::uint32_t{first}, std::uint32_t{last});
  }
  if (characters.size() == 1 && characters[0].first == characters[0].last) {
    choices.push_back(fmt::format("\"\\U{:08x}\"", std::uint32_t{characters[0].first}));
  } else if (!characters.empty()) {
    choices.push_back(fmt::format("[{}]", plain));
  }
  return choices.size() == 1 ? choices[0] : rules_.add(one_of(choices));
}

}  // namespace waste::grammar
