#include "jinja/operators.hpp"

#include <array>
#include <cmath>

#include "jinja/comparison.hpp"
#include "jinja/formatting.hpp"
#include "jinja/printing.hpp"
#include "jinja/strings.hpp"

namespace waste::jinja {
namespace {

void require_small(double estimate) {
  if (std::abs(estimate) > max_integer) lack("an integer above {}", max_integer);
}

Integer integer_arithmetic(Operator op, Integer a, Integer b) {
  const auto x = static_cast<double>(a);
  const auto y = static_cast<double>(b);
  if (op == Operator::add || op == Operator::subtract) {
    const Integer sum = op == Operator::add ? a + b : a - b;
    require_small(static_cast<double>(sum));
    return sum;
  }
  if (op == Operator::multiply) {
    require_small(x * y);
    return a * b;
  }
  if (op == Operator::power) {
    if (b > 0 && a >= -1 && a <= 1) return b % 2 == 0 ? a * a : a;
    require_small(std::pow(x, y));
    Integer product = 1;
    for (; b > 0; --b) product *= a;
    return product;
  }
  const Integer quotient = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  return op == Operator::floor_divide ? quotient : a - quotient * b;
}

double real_arithmetic(Operator op, double a, double b) {
  if (op == Operator::add) return a + b;
  if (op == Operator::subtract) return a - b;
  if (op == Operator::multiply) return a * b;
  if (op == Operator::divide) return a / b;
  if (op == Operator::power) {
    const double power = std::pow(a, b);
    if (std::isnan(power) && !std::isnan(a + b)) lack("a complex number");
    if (std::isinf(power) && std::isfinite(a) && std::isfinite(b)) reject("the power is out of range");
    return power;
  }
  const double truncated = std::fmod(a, b);
  const bool wraps = truncated != 0 && (truncated < 0) != (b < 0);
  if (op == Operator::modulo) return wraps ? truncated + b : std::copysign(truncated, b);
  const double quotient = (a - truncated) / b - (wraps ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

Value arithmetic(Operator op, const Value& a, const Value& b) {
  const Origin origin = either(a.origin(), b.origin());
  if (op >= Operator::divide && op <= Operator::modulo && !b.truth()) reject("division by zero");
  const bool fraction = op == Operator::divide || (op == Operator::power && b.number() < 0);
  if (a.is_integral() && b.is_integral() && !fraction) {
    return Value::integer(integer_arithmetic(op, a.whole(), b.whole()), origin);
  }
  return Value::real(real_arithmetic(op, a.number(), b.number()), origin);
}

bool is_list_or_tuple(const Value& value) { return value.is(Kind::list) || value.is(Kind::tuple); }

void extend(const Value& target, const Value& source) {
  const auto& items = source.as<Sequence>();
  for (std::size_t index = 0; index < items.size(); ++index) target.as<Sequence>().push(items.at(index));
}

Value repeated(Runtime& runtime, const Value& unit, Integer count) {
  if (!unit.truth()) return unit;
  if (unit.is_string()) {
    StringBuilder out(runtime);
    for (; count > 0; --count) out.append(unit.text());
    return out.finish(unit.kind());
  }
  const Value result = make_sequence(runtime, unit.kind());
  for (; count > 0; --count) extend(result, unit);
  return result.from(unit.origin());
}

Value calculate(Runtime& runtime, Operator op, const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return arithmetic(op, a, b);
  if (op == Operator::add && a.is_string() && b.is_string()) {
    if (a.is(Kind::string) && b.is(Kind::string)) return concatenate(runtime, a, b);
    return concatenate(runtime, escape_html(runtime, a), escape_html(runtime, b), Kind::markup);
  }
  if (op == Operator::add && is_list_or_tuple(a) && a.kind() == b.kind()) {
    const Value sum = make_sequence(runtime, a.kind());
    extend(sum, a);
    extend(sum, b);
    return sum.from(either(a.origin(), b.origin()));
  }
  if (op == Operator::multiply) {
    if ((a.is_string() || is_list_or_tuple(a)) && b.is_integral()) return repeated(runtime, a, b.whole());
    if ((b.is_string() || is_list_or_tuple(b)) && a.is_integral()) return repeated(runtime, b, a.whole());
  }
  if (op == Operator::modulo && a.is_string()) return format_with_percent(runtime, a, b);
  if (op == Operator::subtract && (a.is_view() || b.is_view())) lack("a set");
  if (a.is(Kind::undefined) || b.is(Kind::undefined)) (a.is(Kind::undefined) ? a : b).mismatch("an operand");
  static constexpr std::array<std::string_view, 7> signs{"+", "-", "*", "/", "//", "%", "**"};
  reject("cannot compute {} {} {}", a.type(), signs[static_cast<std::size_t>(op)], b.type());
}

}  // namespace

Value operate(Runtime& runtime, Operator op, const Value& a, const Value& b) {
  switch (op) {
    case Operator::join:
      return concatenate(runtime, to_string(runtime, a), to_string(runtime, b));
    case Operator::equal:
    case Operator::unequal:
      return Value::boolean(equal(runtime, a, b) == (op == Operator::equal));
    case Operator::less:
      return Value::boolean(std::is_lt(order(runtime, a, b)));
    case Operator::at_most:
      return Value::boolean(std::is_lteq(order(runtime, a, b)));
    case Operator::greater:
      return Value::boolean(std::is_gt(order(runtime, a, b)));
    case Operator::at_least:
      return Value::boolean(std::is_gteq(order(runtime, a, b)));
    case Operator::in:
    case Operator::not_in:
      return Value::boolean(contains(runtime, b, a) == (op == Operator::in));
    default:
      return calculate(runtime, op, a, b);
  }
}

Value with_sign(const Value& number, bool minus) {
  if (number.is_integral()) return Value::integer(minus ? -number.whole() : number.whole(), number.origin());
  return Value::real(minus ? -number.number() : number.number(), number.origin());
}

Value truncate(const Value& number) {
  if (number.is_integral()) return number.retyped(Kind::integer);
  if (!std::isfinite(number.number())) reject("cannot make an integer of {}", number.number());
  require_small(number.number());
  return Value::integer(static_cast<Integer>(number.number()), number.origin());
}

}  // namespace waste::jinja
