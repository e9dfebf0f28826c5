#include "chat/reply/marked_text.hpp"

#include <algorithm>
#include <array>

namespace waste::chat {
namespace {

// Between these, each byte of the spelling is four bytes of two bits each.
constexpr char mark_start = '\xFF';
constexpr char mark_end = '\xFE';
constexpr unsigned mark_digit = 0xF8;

constexpr std::array call_markers{&CallSyntax::section_open,  &CallSyntax::open,          &CallSyntax::other_open,
                                  &CallSyntax::name_open,     &CallSyntax::name_end,      &CallSyntax::key_open,
                                  &CallSyntax::key_end,       &CallSyntax::value_open,    &CallSyntax::json_value_open,
                                  &CallSyntax::value_close,   &CallSyntax::arguments_end, &CallSyntax::close,
                                  &CallSyntax::section_close, &CallSyntax::quote};

}  // namespace

std::string control_mark(std::string_view spelling) {
  std::string mark(1, mark_start);
  for (const char byte : spelling) {
    for (const int shift : {6, 4, 2, 0}) {
      mark += static_cast<char>(mark_digit | ((static_cast<unsigned char>(byte) >> shift) & 3U));
    }
  }
  return mark + mark_end;
}

std::size_t mark_length(std::string_view marked) {
  return marked.starts_with(mark_start) ? marked.find(mark_end) + 1 : 0;
}

bool has_mark(std::string_view marked) { return marked.find(mark_start) != std::string_view::npos; }

std::string spelled_out(std::string_view marked) {
  std::string text;
  while (!marked.empty()) {
    const std::size_t length = mark_length(marked);
    if (length == 0) text += marked.front();
    for (std::size_t at = 1; at + 4 < length; at += 4) {
      unsigned byte = 0;
      for (const char digit : marked.substr(at, 4)) byte = (byte << 2) | (static_cast<unsigned char>(digit) & 3U);
      text += static_cast<char>(byte);
    }
    marked.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

std::string with_marks(std::string_view markup, const text::Vocabulary& vocabulary) {
  std::string marked;
  vocabulary.split_markup(
      markup, [&](std::string_view text) { marked += text; },
      [&](Token token) { marked += control_mark(vocabulary.bytes(token)); });
  return marked;
}

CallSyntax with_marks(CallSyntax syntax, const text::Vocabulary& vocabulary) {
  for (const auto marker : call_markers) syntax.*marker = with_marks(syntax.*marker, vocabulary);
  return syntax;
}

bool uses_control(const CallSyntax& marked, std::string_view spelling) {
  const std::string mark = control_mark(spelling);
  return std::ranges::any_of(call_markers,
                             [&](const auto marker) { return (marked.*marker).find(mark) != std::string::npos; });
}

}  // namespace waste::chat
