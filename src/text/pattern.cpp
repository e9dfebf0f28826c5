#include "text/pattern.hpp"

#include <algorithm>
#include <vector>

#include "support/fail.hpp"

namespace waste::text {
namespace {

bool is_ascii_alphanumeric(char c) { return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

class PatternTranslator {
 public:
  explicit PatternTranslator(std::string_view pattern) : rest_(pattern) {}

  std::string run() {
    while (!rest_.empty()) {
      if (copy("|")) continue;
      if (rest_[0] == '(') {
        open_group();
      } else if (copy(")")) {
        if (caseless_.size() == 1) refuse("an unopened group");
        caseless_.pop_back();
        copy("?");
        if (at_one_of("*+{")) refuse("a repeated group");
      } else {
        atom();
        quantifier();
      }
    }
    return std::move(out_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what) const { fail(ErrorCode::unsupported, "{}", what); }
  bool at_one_of(std::string_view choices) const {
    return !rest_.empty() && choices.find(rest_[0]) != std::string_view::npos;
  }
  bool take(std::string_view text, std::string_view respelled) {
    if (!rest_.starts_with(text)) return false;
    out_ += respelled;
    rest_.remove_prefix(text.size());
    return true;
  }
  bool copy(std::string_view text) { return take(text, text); }

  void open_group() {
    const bool caseless = copy("(?i:");
    if (!caseless && !copy("(?:") && !copy("(?=") && !copy("(?!") && !copy("(?>")) {
      take("(", "(?:");
      if (at_one_of("?*")) refuse("a kind of group other than (?: (?i: (?= (?! and (?>");
    }
    caseless_.push_back(caseless || caseless_.back());
  }

  void atom() {
    if (at_one_of("^$")) refuse("an anchor");
    if (at_one_of("*+?{")) refuse("a quantifier after a quantifier, or after nothing");
    if (take(".", R"([^\n])")) return;
    if (!copy("[")) return character();
    if (copy("^") && caseless_.back()) refuse("a negated class that ignores case");
    if (at_one_of("]:.=")) out_ += '\\';  // PCRE2 would see a POSIX class
    do {
      if (rest_.empty()) refuse("an unclosed class");
      if (at_one_of("[") || rest_.starts_with("&&")) refuse("a class inside a class");
      character();
    } while (!copy("]"));
  }

  /// To Oniguruma, {n}? is optional and {n,m}+ repeats the repetition. Both are left for atom() to refuse.
  void quantifier() {
    if (copy("?") || copy("*") || copy("+")) {
      if (!copy("+")) copy("?");
    } else if (at_one_of("{")) {
      const std::size_t end = rest_.find_first_not_of("0123456789,", 1);
      if (end == std::string_view::npos || rest_[end] != '}' || end == 1 || rest_[1] == ',' ||
          std::ranges::count(rest_.substr(0, end), ',') > 1) {
        refuse("a brace that is not {n}, {n,} or {n,m}");
      }
      copy(rest_.substr(0, end + 1));
    }
  }

  void character() {
    if (caseless_.back()) require_simple_case();
    if (!at_one_of("\\")) {
      std::size_t bytes = 1;
      while (bytes < rest_.size() && (rest_[bytes] & 0xC0) == 0x80) ++bytes;
      copy(rest_.substr(0, bytes));
      return;
    }
    // PCRE2's \s takes in U+180E, and its \p{Han} takes in CJK punctuation.
    if (take(R"(\s)", R"(\p{White_Space})") || take(R"(\S)", R"(\P{White_Space})") ||
        take(R"(\p{Han})", R"(\p{sc=Han})")) {
      return;
    }
    const char kind = rest_.size() > 1 ? rest_[1] : 'x';
    if (kind == 'p' || kind == 'P') {
      const std::string_view property = rest_.substr(0, rest_.find('}') + 1);
      const bool category = (property.size() == 5 || property.size() == 6) && property[2] == '{' &&
                            std::string_view("LMNPSZC").find(property[3]) != std::string_view::npos;
      if (!category) refuse("a property that is neither a general category nor Han");
      copy(property);
    } else if (kind == 'u' && rest_.size() >= 6) {
      take(rest_.substr(0, 6), fmt::format(R"(\x{{{}}})", rest_.substr(2, 4)));
    } else if (std::string_view("dDfnrt").find(kind) != std::string_view::npos ||
               (kind >= ' ' && kind <= '~' && !is_ascii_alphanumeric(kind))) {
      copy(rest_.substr(0, 2));
    } else {
      refuse(is_ascii_alphanumeric(kind) ? fmt::format("the escape \\{}", kind) : "an unknown escape");
    }
  }

  /// Oniguruma also lets "ss" match ß and "fi" match its ligature, and changes the meaning of properties.
  void require_simple_case() const {
    const auto lower = [&](std::size_t at) { return at < rest_.size() ? static_cast<char>(rest_[at] | 0x20) : ' '; };
    const bool ligature = (lower(0) == 's' && (lower(1) == 's' || lower(1) == 't')) ||
                          (lower(0) == 'f' && (lower(1) == 'f' || lower(1) == 'i' || lower(1) == 'l'));
    if (ligature || (rest_[0] & 0x80) != 0 || (rest_[0] == '\\' && (lower(1) == 'p' || lower(1) == 'u'))) {
      refuse("ignoring case for more than plain ASCII");
    }
  }

  std::string_view rest_;
  std::string out_;
  std::vector<bool> caseless_{false};  ///< for the pattern, and each open group
};

}  // namespace

std::string translate_pattern(std::string_view oniguruma) { return PatternTranslator(oniguruma).run(); }

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if ((c & 0x80) == 0 && !is_ascii_alphanumeric(c)) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace waste::text
