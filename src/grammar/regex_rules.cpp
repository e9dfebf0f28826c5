#include "grammar/regex_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <utility>

#include "grammar/shape.hpp"

namespace waste::grammar {
namespace {

std::optional<Characters> named_class(char letter) {
  switch (letter) {
    case 'd':
      return Characters{{'0', '9'}};
    case 'w':
      return Characters{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
    case 's':
      return Characters{{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680}, {0x2000, 0x200A},
                        {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};
    default:
      return std::nullopt;
  }
}

class RegexReader {
 public:
  RegexReader(const Speller& speller, std::string_view regex, const Characters& dot)
      : speller_(speller), dot_(dot), rest_(regex) {}

  std::string whole(const std::string& around) {
    std::vector<std::string> choices;
    do {
      const Piece piece = branch();
      choices.push_back(sequence({piece.is_at_start ? "" : around, piece.expression, piece.is_at_end ? "" : around}));
    } while (take("|"));
    require(rest_.empty(), "it has a ) that closes nothing");
    return speller_.rules().add(one_of(choices));
  }

 private:
  /// An anchor in one choice of a group holds all of them to that end, which allows fewer texts and no wrong one.
  struct Piece {
    std::string expression{};
    bool is_at_start = false;
    bool is_at_end = false;
  };

  static void require(bool holds, const char* complaint) {
    if (!holds) throw std::runtime_error(complaint);
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  bool is_at_one_of(std::string_view bytes) const { return !rest_.empty() && bytes.find(rest_[0]) != bytes.npos; }

  Piece branch() {
    Piece all;
    while (!rest_.empty() && !is_at_one_of("|)")) {
      const Piece next = repetition(atom());
      require(!(next.is_at_start && !all.expression.empty()) && !(all.is_at_end && !next.expression.empty()),
              "it has an anchor in its middle");
      if (!all.expression.empty() && !next.expression.empty()) all.expression += ' ';
      all.expression += next.expression;
      all.is_at_start = all.is_at_start || next.is_at_start;
      all.is_at_end = all.is_at_end || next.is_at_end;
    }
    return all;
  }

  Piece atom() {
    if (take("^") || take("\\A")) return {.is_at_start = true};
    if (take("$") || take("\\z") || take("\\Z")) return {.is_at_end = true};
    if (take("(")) return group();
    require(!counts(), "it has a repetition of nothing, or of another");
    return {speller_.one_character(take(".") ? dot_ : take("[") ? listed_class() : class_member())};
  }

  Piece group() {
    constexpr std::size_t deepest = 64;
    require(++depth_ <= deepest, "its groups are nested too deeply");
    if (take("?P<") || (!rest_.starts_with("?<=") && !rest_.starts_with("?<!") && take("?<"))) {
      rest_.remove_prefix(std::min(rest_.find('>'), rest_.size()));
      require(take(">"), "it has a group whose name does not end");
    } else {
      require(take("?:") || !is_at_one_of("?"), "it has a look-around or a flag");
    }
    Piece all;
    std::vector<std::string> choices;
    do {
      Piece next = branch();
      all.is_at_start = all.is_at_start || next.is_at_start;
      all.is_at_end = all.is_at_end || next.is_at_end;
      choices.push_back(std::move(next.expression));
    } while (take("|"));
    require(take(")"), "it has a ( that is not closed");
    depth_ -= 1;
    all.expression = one_of(choices);
    return all;
  }

  Piece repetition(Piece piece) {
    const auto range = counts();
    if (!range) return piece;
    const auto [least, most] = *range;
    take("?");
    require(most <= 1 || !(piece.is_at_start || piece.is_at_end), "it repeats an anchor");
    piece.expression = repeated(piece.expression, least, most);
    return piece;
  }

  /// Nothing at a brace that begins no count, which stands for itself.
  std::optional<std::pair<std::size_t, std::size_t>> counts() {
    if (take("*")) return std::pair(0, unbounded);
    if (take("+")) return std::pair(1, unbounded);
    if (take("?")) return std::pair(0, 1);
    const std::size_t end = rest_.find_first_not_of("0123456789,", 1);
    if (!rest_.starts_with('{') || end == 1 || end == rest_.npos || rest_[end] != '}') return std::nullopt;
    take("{");
    const std::size_t least = number(10);
    const std::size_t most = !take(",") ? least : is_at_one_of("}") ? unbounded : number(10);
    require(take("}") && least <= most, "it has a count that no number is in");
    return std::pair(least, most);
  }

  /// Of just so many digits, or with 0, of all that there are.
  std::uint32_t number(int base, std::size_t digits = 0) {
    constexpr std::uint32_t largest = 10'000'000;
    const std::string_view text = rest_.substr(0, digits == 0 ? rest_.npos : digits);
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), value, base);
    const auto length = static_cast<std::size_t>(end - std::to_address(text.begin()));
    require(error == std::errc() && length >= digits && value <= largest,
            "it has a count or an escape whose number is missing or too large");
    rest_.remove_prefix(length);
    return value;
  }

  Characters listed_class() {
    const bool is_negated = take("^");
    require(!is_at_one_of("]"), "it has a class that begins with ]; escape it");
    const auto is_single = [](const Characters& some) { return some.size() == 1 && some[0].first == some[0].last; };
    Characters listed;
    while (!take("]")) {
      require(!rest_.starts_with("[:"), "it has a POSIX class");
      Characters member = class_member();
      if (is_single(member) && !rest_.starts_with("-]") && take("-")) {
        const Characters last = class_member();
        require(is_single(last) && member[0].first <= last[0].first, "it has a range that is out of order");
        member[0].last = last[0].first;
      }
      listed.insert(listed.end(), member.begin(), member.end());
    }
    return is_negated ? all_but(listed) : listed;
  }

  /// A character, or a class such as \d.
  Characters class_member() {
    if (rest_.size() >= 2 && rest_[0] == '\\') {
      const bool is_negated = rest_[1] >= 'A' && rest_[1] <= 'Z';
      if (const auto named = named_class(is_negated ? static_cast<char>(rest_[1] - 'A' + 'a') : rest_[1])) {
        rest_.remove_prefix(2);
        return is_negated ? all_but(*named) : *named;
      }
    }
    const char32_t one = take("\\") ? escaped_character() : character();
    return {{one, one}};
  }

  char32_t escaped_character() {
    for (const auto& [letter, meant] :
         {std::pair{"t", U'\t'}, {"n", U'\n'}, {"v", U'\v'}, {"f", U'\f'}, {"r", U'\r'}}) {
      if (take(letter)) return meant;
    }
    if (take("u{") || take("x{")) {
      const char32_t value = number(16);
      require(take("}") && value <= 0x10FFFF, "it has an escape that is no character");
      return value;
    }
    if (take("x")) return number(16, 2);
    if (take("u")) {
      const char32_t high = number(16, 4);
      if (high < 0xD800 || high > 0xDBFF || !take("\\u")) return high;
      const char32_t low = number(16, 4);
      require(low >= 0xDC00 && low <= 0xDFFF, "it has half of a surrogate pair");
      return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
    }
    const char32_t plain = character();
    if (plain == '0' && !is_at_one_of("0123456789")) return 0;
    if ((plain >= '0' && plain <= '9') || (plain >= 'A' && plain <= 'Z') || (plain >= 'a' && plain <= 'z')) {
      throw std::runtime_error(fmt::format("it has \\{}", static_cast<char>(plain)));
    }
    return plain;
  }

  /// The text is valid UTF-8, since it came from JSON.
  char32_t character() {
    require(!rest_.empty(), "it ends inside a class or an escape");
    const auto lead = static_cast<unsigned char>(rest_[0]);
    const int ones = std::countl_one(lead);
    const std::string_view bytes = rest_.substr(0, static_cast<std::size_t>(std::max(ones, 1)));
    char32_t value = lead & (0x7FU >> ones);
    for (const char byte : bytes.substr(1)) value = (value << 6) | (static_cast<unsigned char>(byte) & 0x3FU);
    rest_.remove_prefix(bytes.size());
    return value;
  }

  const Speller& speller_;
  const Characters& dot_;
  std::string_view rest_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string regex_rule(const Speller& speller, std::string_view regex, const Characters& dot,
                       const std::string& around) {
  return RegexReader(speller, regex, dot).whole(around);
}

}  // namespace waste::grammar
