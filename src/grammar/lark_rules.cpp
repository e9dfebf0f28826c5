#include "grammar/lark_rules.hpp"

// xgrammar's public interface gives a grammar back only as text, in which some classes are ambiguous.
#include <cpp/grammar_impl.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <vector>

#include "grammar/shape.hpp"

namespace waste::grammar {
namespace {

using Expression = xgrammar::Grammar::Impl::GrammarExpr;
using ExpressionType = xgrammar::Grammar::Impl::GrammarExprType;

struct CharacterRange {
  std::int32_t first = 0;
  std::int32_t last = 0;
};

constexpr std::int32_t last_character = 0x10FFFF;

void remove_range(std::vector<CharacterRange>& ranges, CharacterRange gone) {
  std::vector<CharacterRange> left;
  for (const auto [first, last] : ranges) {
    if (first < gone.first) left.push_back({first, std::min(last, gone.first - 1)});
    if (last > gone.last) left.push_back({std::max(first, gone.last + 1), last});
  }
  ranges = std::move(left);
}

std::vector<CharacterRange> ranges_of(const Expression& character_class) {
  const bool is_negated = character_class[0] != 0;
  std::vector<CharacterRange> ranges;
  if (is_negated) ranges.push_back({0, last_character});
  for (int at = 1; at < character_class.size(); at += 2) {
    const CharacterRange listed{character_class[at], character_class[at + 1]};
    is_negated ? remove_range(ranges, listed) : ranges.push_back(listed);
  }
  remove_range(ranges, {0xD800, 0xDFFF});
  return ranges;
}

/// Writes a grammar again with each of its characters spelt for its place.
class Respeller {
 public:
  Respeller(Rules& rules, const std::string& lark, Spelling spelling)
      : rules_(rules), grammar_(xgrammar::Grammar::FromLark(lark)), is_json_(spelling == Spelling::json_string) {}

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
  const std::string& name(std::int32_t rule) const { return names_[static_cast<std::size_t>(rule)]; }

  std::string expression(std::int32_t id) {
    const Expression given = grammar_->GetGrammarExpr(id);
    switch (given.type) {
      case ExpressionType::kEmptyStr:
        return {};
      case ExpressionType::kByteString:
        return text(grammar_->GetByteString(given));
      case ExpressionType::kCharacterClass:
        return one_character(given);
      case ExpressionType::kCharacterClassStar:
        return repeated(one_character(given), 0, unbounded);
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

  std::string text(const std::string& bytes) const {
    if (!is_json_) return literal(unescaped(bytes));
    const std::string quoted = write_json(OrderedJson(bytes));
    return literal(std::string_view(quoted).substr(1, quoted.size() - 2));
  }

  std::string one_character(const Expression& character_class) {
    std::vector<CharacterRange> ranges = ranges_of(character_class);
    std::vector<std::string> choices;
    for (char special = 0; special <= '\\'; ++special) {
      if (is_json_ ? special >= ' ' && special != '"' && special != '\\' : special != mark_begins) continue;
      const auto holds_it = [&](CharacterRange range) { return range.first <= special && special <= range.last; };
      if (is_json_ && std::ranges::any_of(ranges, holds_it)) choices.push_back(text({special}));
      remove_range(ranges, {special, special});
    }
    std::string plain;
    for (const auto [first, last] : ranges) plain += fmt::format("\\U{:08x}-\\U{:08x}", first, last);
    if (!plain.empty()) choices.push_back(fmt::format("[{}]", plain));
    if (choices.empty()) throw std::runtime_error("it has a class with no character that the model can write");
    return choices.size() == 1 ? choices[0] : rules_.add(one_of(choices));
  }

  Rules& rules_;
  const xgrammar::Grammar grammar_;
  bool is_json_;
  std::vector<std::string> names_;
};

}  // namespace

std::string lark_rule(Rules& rules, const std::string& lark, Spelling spelling) {
  return Respeller(rules, lark, spelling).root();
}

}  // namespace waste::grammar
