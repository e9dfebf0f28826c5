#include "grammar/number_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace waste::grammar {
namespace {

constexpr double most_listed_multiples = 2048;
/// Each remainder takes a rule.
constexpr std::int64_t largest_open_multiple = 100;
/// xgrammar gives a number in a range six decimals at most.
constexpr double finest_step = 1e-6;
constexpr double largest_bound = 1e15;

bool has_few_multiples(const Shape& integer) {
  return (integer.upper.value - integer.lower.value) / static_cast<double>(integer.multiple) < most_listed_multiples;
}

/// For a multiple with no upper bound to speak of, and a lower one of at most the multiple itself.
std::string open_multiples(Rules& rules, const Shape& integer) {
  std::vector<std::string> after(integer.multiple);  // what may follow digits with that remainder
  std::ranges::generate(after, [&] { return rules.reserve(); });
  const auto next_digit = [&](std::int64_t remainder, int first_digit) {
    std::vector<std::string> choices;
    for (int digit = first_digit; digit <= 9; ++digit) {
      choices.push_back(fmt::format("\"{}\" {}", digit, after[(remainder * 10 + digit) % integer.multiple]));
    }
    return one_of(choices);
  };
  for (std::int64_t remainder = 0; remainder < integer.multiple; ++remainder) {
    rules.define(after[remainder], remainder == 0 ? maybe(next_digit(0, 0)) : next_digit(remainder, 0));
  }
  const std::string other = sequence({std::isinf(integer.lower.value) ? "\"-\"?" : "", next_digit(0, 1)});
  return integer.lower.value > 0 ? other : one_of({"\"0\"", other});
}

}  // namespace

Complaint number_complaint(const Shape& number) {
  if (number.multiple > 1 && !has_few_multiples(number) &&
      (number.multiple > largest_open_multiple || !std::isinf(number.upper.value) ||
       !(std::isinf(number.lower.value) || number.lower.value == 0 ||
         number.lower.value == static_cast<double>(number.multiple)))) {
    return {"multipleOf", "can be enforced only in a range of up to 2,048 multiples, or up to 100 with no bound but 0"};
  }
  const double width = number.upper.value - number.lower.value;
  if (number.kind == Kind::number && width > 0 && width < 4 * finest_step) {
    return {"maximum", "leaves a range too narrow for six decimals"};
  }
  return {};
}

std::string number_rule(Rules& rules, const Shape& number) {
  const bool is_integer = number.kind == Kind::integer;
  if (number.multiple > 1) {
    if (!has_few_multiples(number)) return rules.add(open_multiples(rules, number));
    std::vector<std::string> multiples;
    const auto last = static_cast<std::int64_t>(number.upper.value);
    for (auto value = static_cast<std::int64_t>(number.lower.value); value <= last; value += number.multiple) {
      multiples.push_back(literal(std::to_string(value)));
    }
    return rules.add(one_of(multiples));
  }
  if (number.lower.value == number.upper.value) return literal(fmt::format("{}", number.lower.value + 0.0));
  if (std::isinf(number.lower.value) && std::isinf(number.upper.value)) {
    // Bounded in length, so that every number ends and none overflows its reader.
    const std::string whole = R"(("0" | [1-9] [0-9]{0,19}))";
    return rules.add(is_integer ? fmt::format(R"("0" | "-"? [1-9] [0-9]{{0,19}})")
                                : sequence({"\"-\"?", whole, R"(("." [0-9]{1,20})? ([eE] [+-]? [0-9]{1,2})?)"}));
  }
  const auto bound = [&](const Bound& given, const char* inclusive, const char* exclusive) {
    const double limit = is_integer ? 0x1p53 : largest_bound;
    const double value = std::clamp(given.value, -limit, limit);
    const std::string digits = is_integer ? std::to_string(static_cast<std::int64_t>(value)) : fmt::format("{}", value);
    return fmt::format("\"{}\": {}", given.is_exclusive ? exclusive : inclusive, digits);
  };
  return rules.converted(fmt::format(R"({{"type": "{}", {}, {}}})", is_integer ? "integer" : "number",
                                     bound(number.lower, "minimum", "exclusiveMinimum"),
                                     bound(number.upper, "maximum", "exclusiveMaximum")));
}

}  // namespace waste::grammar
