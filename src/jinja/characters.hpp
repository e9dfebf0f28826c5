#pragma once
// Python's view of Unicode. All text is valid UTF-8.

#include <cstddef>
#include <string>
#include <string_view>

namespace waste::jinja {

struct Character {
  char32_t code = 0;
  std::size_t bytes = 0;
};

Character character_at(std::string_view text, std::size_t at);
/// The one that ends at `end`.
Character character_before(std::string_view text, std::size_t end);
std::size_t count_characters(std::string_view text);
std::string encode_character(char32_t code);

bool is_space(char32_t code);
bool is_line_break(char32_t code);
bool is_printable(char32_t code);
bool is_letter(char32_t code);
bool is_decimal(char32_t code);
/// Also ² and the like.
bool is_digit(char32_t code);
bool is_alphanumeric(char32_t code);

enum class Case { none, lower, upper, title };
Case case_of(char32_t code);
/// The character at `at` in another case, which may take several characters and depend on its neighbours.
std::string change_case(std::string_view text, std::size_t at, Case wanted);

}  // namespace waste::jinja
