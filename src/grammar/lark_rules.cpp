#include "grammar/lark_rules.hpp"

// xgrammar's public interface gives a grammar back only as text, in which some classes are ambiguous.
#include <cpp/grammar_impl.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <vector>

#include "grammar/regex_rules.hpp"
#include "grammar/shape.hpp"

namespace waste::grammar {
namespace {

using Expression = xgrammar::Grammar::Impl::GrammarExpr;
using ExpressionType = xgrammar::Grammar::Impl::GrammarExprType;

/// U+FDD0, which is no character. A regular expression passes through xgrammar as a text: its number between two.
constexpr std::string_view stand_in = "\xEF\xB7\x90";

Characters characters_of(const Expression& character_class) {
  Characters listed;
  for (int at = 1; at < character_class.size(); at += 2) {
    listed.push_back({static_cast<char32_t>(character_class[at]), static_cast<char32_t>(character_class[at + 1])});
  }
  return character_class[0] != 0 ? all_but(listed) : listed;
}

/// Of the comment, string, regular expression or other byte that `lark` starts with.
std::size_t lexeme_length(std::string_view lark) {
  if (lark.starts_with("//") || lark[0] == '#') return std::min(lark.find('\n'), lark.size());
  if (lark[0] != '"' && lark[0] != '/') return 1;
  std::size_t at = 1;
  while (at < lark.size() && lark[at] != lark[0]) at += lark[at] == '\\' ? 2 : 1;
  if (at >= lark.size()) throw std::runtime_error(fmt::format("it has a {} that is not closed", lark[0]));
  return at + 1;
}

/// Writes a grammar again with each of its characters spelt for its place.
class Respeller {
 public:
  Respeller(Rules& rules, const std::string& lark, Spelling spelling)
      : rules_(rules), speller_(rules, spelling), grammar_(xgrammar::Grammar::FromLark(without_regexes(lark))) {}

  std::string root() {
    for (int id = 0; id < grammar_->NumRules(); ++id) names_.push_back(rules_.reserve());
    for (int id = 0; id < grammar_->NumRules(); ++id) {
      const auto& rule = grammar_->GetRule(id);
      if (rule.is_lazy || rule.max_tokens >= 0 || rule.max_chars >= 0 || rule.temperature) {
        throw std::runtime_error(fmt::format("the rule \"{}\" has an attribute", rule.name));
      }
      rules_.define(name(id), expression(rule.body_expr_id));
    }
    return name(grammar_->GetRootRuleId());
  }

 private:
  std::string without_regexes(std::string_view lark) {
    std::string rest;
    while (!lark.empty()) {
      const std::string_view lexeme = lark.substr(0, lexeme_length(lark));
      lark.remove_prefix(lexeme.size());
      if (lexeme[0] != '/' || lexeme[1] == '/') {
        rest += lexeme;
        continue;
      }
      const std::string_view flags = lark.substr(0, lark.find_first_not_of("ilmsux"));
      lark.remove_prefix(flags.size());
      if (flags.find_first_not_of("su") != flags.npos) {
        throw std::runtime_error("it has a pattern that ignores case, or another flag than s and u");
      }
      const Characters dot = all_but(flags.find('s') == flags.npos ? Characters{{'\n', '\n'}} : Characters());
      rest += fmt::format("\"{0}{1}{0}\" ", stand_in, regexes_.size());
      regexes_.push_back(regex_rule(speller_, lexeme.substr(1, lexeme.size() - 2), dot));
    }
    return rest;
  }

  const std::string& name(std::int32_t rule) const { return names_[static_cast<std::size_t>(rule)]; }

  std::string expression(std::int32_t id) {
    const Expression given = grammar_->GetGrammarExpr(id);
    switch (given.type) {
      case ExpressionType::kEmptyStr:
        return {};
      case ExpressionType::kByteString:
        return text(grammar_->GetByteString(given));
      case ExpressionType::kCharacterClass:
        return speller_.one_character(characters_of(given));
      case ExpressionType::kCharacterClassStar:
        return repeated(speller_.one_character(characters_of(given)), 0, unbounded);
      case ExpressionType::kRuleRef:
        return name(given[0]);
      case ExpressionType::kRepeat:
        return repeated(name(given[0]), static_cast<std::size_t>(given[1]),
                        given[2] < 0 ? unbounded : static_cast<std::size_t>(given[2]));
      case ExpressionType::kSequence:
        return sequence(parts(given));
      case ExpressionType::kChoices:
        return one_of(parts(given));
      default:
        throw std::runtime_error("it has a token, a substring, a lazy rule or a pattern that ignores case");
    }
  }

  std::vector<std::string> parts(const Expression& given) {
    std::vector<std::string> each;
    for (const std::int32_t id : given) each.push_back(expression(id));
    return each;
  }

  std::string text(std::string_view bytes) const {
    std::vector<std::string> pieces;
    for (bool is_number = false; !bytes.empty(); is_number = !is_number) {
      const std::string_view piece = bytes.substr(0, bytes.find(stand_in));
      bytes.remove_prefix(std::min(bytes.size(), piece.size() + stand_in.size()));
      std::size_t number = regexes_.size();
      std::from_chars(std::to_address(piece.begin()), std::to_address(piece.end()), number);
      if (is_number && number >= regexes_.size()) throw std::runtime_error("it has U+FDD0, which is no character");
      pieces.push_back(is_number ? regexes_[number] : speller_.text(std::string(piece)));
    }
    return sequence(pieces);
  }

  Rules& rules_;
  const Speller speller_;
  std::vector<std::string> regexes_;  ///< filled while grammar_ is made
  const xgrammar::Grammar grammar_;
  std::vector<std::string> names_;
};

}  // namespace

std::string lark_rule(Rules& rules, const std::string& lark, Spelling spelling) {
  return Respeller(rules, lark, spelling).root();
}

}  // namespace waste::grammar
