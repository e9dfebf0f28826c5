#include "jinja/lexer.hpp"

#include <algorithm>

#include "jinja/characters.hpp"
#include "jinja/strings.hpp"
#include "support/utf8.hpp"

namespace waste::jinja {
namespace {

/// Every line ends in \n, but the last.
std::string with_plain_newlines(std::string_view source) {
  std::string plain;
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (!source.substr(at).starts_with("\r\n")) plain += source[at] == '\r' ? '\n' : source[at];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(source), line_(line) {}

  std::vector<Lexeme> run() {
    while (at_ < source_.size()) {
      std::size_t open = source_.find('{', at_);
      while (open != none && !is_one_of(open + 1, "{%#")) open = source_.find('{', open + 1);
      if (open == none) {
        emit(Type::text, source_.substr(at_));
        break;
      }
      const char kind = source_[open + 1];
      text_before(open);
      if (kind == '#') {
        comment();
      } else if (const std::size_t end = kind == '%' ? after_word(at_, "raw") : none; is_tag_end(end, "-")) {
        raw(end);
      } else {
        code(kind == '%');
      }
    }
    emit(Type::end, "");
    return std::move(lexemes_);
  }

 private:
  using Type = Lexeme::Type;
  static constexpr std::size_t none = std::string_view::npos;

  bool is_one_of(std::size_t at, std::string_view choices) const {
    return at < source_.size() && choices.find(source_[at]) != none;
  }
  bool has(std::size_t at, std::string_view text) const {
    return at <= source_.size() && source_.substr(at).starts_with(text);
  }
  bool is_tag_end(std::size_t at, std::string_view signs) const {
    return has(is_one_of(at, signs) ? at + 1 : at, "%}");
  }
  std::size_t after_space(std::size_t at) const {
    while (at < source_.size() && is_space(character_at(source_, at).code)) at += character_at(source_, at).bytes;
    return at;
  }
  std::size_t after_sign(std::size_t at) const { return is_one_of(at, "+-") ? at + 1 : at; }
  std::size_t after_word(std::size_t at, std::string_view word) const {
    at = after_space(at);
    return has(at, word) ? after_space(at + word.size()) : none;
  }

  void move_to(std::size_t at) {
    line_ += static_cast<int>(std::ranges::count(source_.substr(at_, at - at_), '\n'));
    at_ = at;
  }
  void emit(Type type, std::string_view spelling, Value number = {}) {
    lexemes_.push_back({type, std::string(spelling), line_, std::move(number)});
  }

  /// Emits the text up to the delimiter at `open`, and moves past the delimiter and its sign.
  void text_before(std::size_t open) {
    std::size_t end = open;
    const bool all_space = has(open + 2, "-");
    if (all_space || (!has(open + 2, "+") && !has(open, "{{"))) {
      while (end > at_ && is_space(character_before(source_, end).code) && (all_space || source_[end - 1] != '\n')) {
        end -= character_before(source_, end).bytes;
      }
      if (!all_space && end > 0 && source_[end - 1] != '\n') end = open;
    }
    if (end > at_) emit(Type::text, source_.substr(at_, end - at_));
    move_to(after_sign(open + 2));
  }

  /// Moves past the closing delimiter at `at`, and the white space that it takes with it.
  void close(std::size_t at, bool takes_newline) {
    const std::size_t end = after_sign(at) + 2;
    move_to(has(at, "-") ? after_space(end) : takes_newline && !has(at, "+") && has(end, "\n") ? end + 1 : end);
  }

  void comment() {
    const std::size_t end = source_.find("#}", at_);
    if (end == none) wrong_syntax("a comment is not closed");
    close(end > at_ && is_one_of(end - 1, "+-") ? end - 1 : end, true);
  }

  void raw(std::size_t tag_end) {
    close(tag_end, false);
    for (std::size_t open = source_.find("{%", at_); open != none; open = source_.find("{%", open + 1)) {
      const std::size_t end = after_word(after_sign(open + 2), "endraw");
      if (!is_tag_end(end, "+-")) continue;
      text_before(open);
      return close(end, true);
    }
    wrong_syntax("'raw' has no 'endraw'");
  }

  void code(bool tag) {
    emit(tag ? Type::open_tag : Type::open_print, tag ? "{%" : "{{");
    int brackets = 0;
    for (move_to(after_space(at_)); at_ < source_.size(); move_to(after_space(at_))) {
      if (brackets == 0 && (tag ? is_tag_end(at_, "+-") : has(at_, "}}") || has(at_, "-}}"))) {
        emit(tag ? Type::close_tag : Type::close_print, tag ? "%}" : "}}");
        return close(at_, tag);
      }
      if (is_one_of(at_, decimal)) {
        number();
      } else if (is_one_of(at_, "'\"")) {
        string();
      } else if (!name()) {
        brackets += is_one_of(at_, "([{") ? 1 : is_one_of(at_, ")]}") ? -1 : 0;
        symbol();
      }
    }
  }

  bool name() {
    std::size_t end = at_;
    while (end < source_.size()) {
      const auto [code, bytes] = character_at(source_, end);
      if (code != '_' && !is_letter(code) && !(end > at_ && is_decimal(code))) break;
      end += bytes;
    }
    if (end > at_) emit(Type::name, source_.substr(at_, end - at_));
    return end > std::exchange(at_, end);
  }

  void symbol() {
    const bool doubled = has(at_, "//") || has(at_, "**") || (is_one_of(at_, "=!<>") && has(at_ + 1, "="));
    if (!doubled && !is_one_of(at_, "+-*/%~()[]{}<>=.:|,")) {
      wrong_syntax("unexpected character U+{:04X}", static_cast<std::uint32_t>(character_at(source_, at_).code));
    }
    emit(Type::symbol, source_.substr(at_, doubled ? 2 : 1));
    at_ += doubled ? 2 : 1;
  }

  /// An underscore may stand before any digit.
  std::size_t after_digits(std::size_t at, std::string_view digits) const {
    while (is_one_of(has(at, "_") ? at + 1 : at, digits)) at += has(at, "_") ? 2 : 1;
    return at;
  }

  void number() {
    const std::size_t whole = after_digits(at_, decimal);
    std::size_t end = whole;
    if (source_[at_ - 1] != '.') {  // in `pairs.0.1` they are two indices
      if (has(end, ".") && is_one_of(end + 1, decimal)) end = after_digits(end + 1, decimal);
      if (is_one_of(end, "eE") && is_one_of(after_sign(end + 1), decimal))
        end = after_digits(after_sign(end + 1), decimal);
    }
    const std::string_view spelling = source_.substr(at_, end - at_);
    if (end > whole) {
      emit(Type::number, spelling, Value::real(*parse_real(spelling)));
    } else if (spelling == "0" && is_one_of(end, "xXoObB")) {
      const int base = is_one_of(end, "xX") ? 16 : is_one_of(end, "oO") ? 8 : 2;
      const std::size_t first = end + 1;
      end = after_digits(first, "0123456789abcdefABCDEF");
      const auto value = parse_integer(std::string("0").append(source_.substr(first, end - first)), base);
      if (!value || end == first) wrong_syntax("a number has a wrong digit");
      emit(Type::number, source_.substr(at_, end - at_), Value::integer(*value));
    } else {
      const Integer value = *parse_integer(spelling, 10);
      if (value != 0 && spelling[0] == '0') wrong_syntax("an integer starts with 0");
      emit(Type::number, spelling, Value::integer(value));
    }
    at_ = end;
  }

  void string() {
    std::string text;
    std::size_t at = at_ + 1;
    while (at < source_.size() && source_[at] != source_[at_]) {
      if (source_[at] == '\\' && at + 1 < source_.size()) {
        at = escape(at + 1, text);
      } else {
        text += source_[at++];
      }
    }
    if (at == source_.size()) wrong_syntax("a string is not closed");
    emit(Type::string, text);
    move_to(at + 1);
  }

  /// Appends what the escape after a backslash stands for, and returns its end.
  std::size_t escape(std::size_t at, std::string& text) const {
    const char c = source_[at];
    if (c == 'N' || static_cast<unsigned char>(c) >= 0x80) lack("the escape '\\{:.1}'", source_.substr(at));
    if (const std::size_t known = std::string_view("\\'\"abfnrtv").find(c); known != none) {
      text += "\\'\"\a\b\f\n\r\t\v"[known];
      return at + 1;
    }
    const std::size_t hex_digits = c == 'x' ? 2 : c == 'u' ? 4 : c == 'U' ? 8 : 0;
    const std::size_t first = hex_digits > 0 ? at + 1 : at;
    std::size_t end = first;
    while (hex_digits > 0 ? end < first + hex_digits && is_one_of(end, "0123456789abcdefABCDEF")
                          : end < first + 3 && is_one_of(end, "01234567")) {
      ++end;
    }
    if (end < first + hex_digits) wrong_syntax("the escape '\\{}' lacks digits", c);
    if (end == first) {
      if (c != '\n') text += {'\\', c};
      return at + 1;
    }
    const Integer code = *parse_integer(source_.substr(first, end - first), hex_digits > 0 ? 16 : 8);
    if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) wrong_syntax("an escape stands for no character");
    text += encode_character(static_cast<char32_t>(code));
    return end;
  }

  static constexpr std::string_view decimal = "0123456789";
  std::string_view source_;
  int& line_;
  std::size_t at_ = 0;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source, int& line) {
  line = 1;
  if (source.size() > max_template_bytes) wrong_syntax("a template has at most {} bytes", max_template_bytes);
  if (const std::size_t valid = valid_utf8_prefix(source); valid < source.size()) {
    line += static_cast<int>(std::ranges::count(source.substr(0, valid), '\n'));
    wrong_syntax("the text is not UTF-8");
  }
  const std::string plain = with_plain_newlines(source);
  return Lexer(plain, line).run();
}

}  // namespace waste::jinja
