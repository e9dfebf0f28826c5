#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "jinja/value.hpp"

namespace waste::jinja {

struct Lexeme {
  enum class Type { text, open_print, close_print, open_tag, close_tag, name, string, number, symbol, end };
  Type type = Type::end;
  std::string spelling;  ///< for a string, what it stands for
  int line = 1;
  Value number;
};

template <class... Args>
[[noreturn]] void wrong_syntax(fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorCode::bad_file, message, std::forward<Args>(args)...);
}

/// Drops comments, and the white space that `-`, trim_blocks and lstrip_blocks remove. The last lexeme is the end.
/// If it throws, `line` says where.
std::vector<Lexeme> lex(std::string_view source, int& line);

}  // namespace waste::jinja
