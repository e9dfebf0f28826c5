#include "jinja/tests.hpp"

#include "jinja/comparison.hpp"
#include "jinja/operators.hpp"
#include "jinja/printing.hpp"
#include "jinja/strings.hpp"

namespace waste::jinja {
namespace {

template <bool (*holds)(const Value&)>
Value plain_test(const Value& self, Call& call) {
  call.bind_nothing();
  return Value::boolean(holds(self));
}

template <Kind... kinds>
bool has_kind(const Value& value) {
  return (value.is(kinds) || ...);
}

template <bool truth>
bool is_exactly(const Value& value) {
  return value.is(Kind::boolean) && value.truth() == truth;
}

bool is_defined(const Value& value) { return !value.is(Kind::undefined); }
bool can_iterate(const Value& value) { return value.is_iterable() || value.is(Kind::loop); }

template <Operator op>
Value operator_test(const Value& self, Call& call) {
  return operate(call.runtime, op, self, call.only(op == Operator::in ? "seq" : ""));
}

Value leaves(Runtime& runtime, const Value& number, const Value& divisor, int remainder) {
  return Value::boolean(equal(runtime, operate(runtime, Operator::modulo, number, divisor), Value::integer(remainder)));
}

template <int remainder>
Value parity_test(const Value& self, Call& call) {
  call.bind_nothing();
  return leaves(call.runtime, self, Value::integer(2), remainder);
}

Value divisible_test(const Value& self, Call& call) { return leaves(call.runtime, self, call.only("num"), 0); }

template <Case wanted>
Value case_test(const Value& self, Call& call) {
  call.bind_nothing();
  return Value::boolean(has_case(call.runtime, to_string(call.runtime, self).bytes(), wanted));
}

Value same_test(const Value& self, Call& call) {
  const Value other = call.only("other");
  if (self.kind() != other.kind() || !equal(call.runtime, self, other)) return Value::boolean(false);
  if (!has_kind<Kind::none, Kind::boolean, Kind::space>(self))
    lack("'sameas' between two equal {} values", self.type());
  return Value::boolean(true);
}

constexpr NamedBuiltin all_tests[] = {
    {"defined", plain_test<is_defined>},
    {"undefined", plain_test<has_kind<Kind::undefined>>},
    {"none", plain_test<has_kind<Kind::none>>},
    {"boolean", plain_test<has_kind<Kind::boolean>>},
    {"true", plain_test<is_exactly<true>>},
    {"false", plain_test<is_exactly<false>>},
    {"integer", plain_test<has_kind<Kind::integer>>},
    {"float", plain_test<has_kind<Kind::real>>},
    {"number", plain_test<has_kind<Kind::boolean, Kind::integer, Kind::real>>},
    {"string", plain_test<has_kind<Kind::string, Kind::markup>>},
    {"escaped", plain_test<has_kind<Kind::markup>>},
    {"mapping", plain_test<has_kind<Kind::dict>>},
    {"iterable", plain_test<can_iterate>},
    {"sequence",
     plain_test<
         has_kind<Kind::undefined, Kind::string, Kind::markup, Kind::list, Kind::tuple, Kind::range, Kind::dict>>},
    {"callable", plain_test<has_kind<Kind::undefined, Kind::function, Kind::macro, Kind::loop>>},
    {"lower", case_test<Case::lower>},
    {"upper", case_test<Case::upper>},
    {"even", parity_test<0>},
    {"odd", parity_test<1>},
    {"divisibleby", divisible_test},
    {"sameas", same_test},
    {"in", operator_test<Operator::in>},
    {"==", operator_test<Operator::equal>},
    {"eq", operator_test<Operator::equal>},
    {"equalto", operator_test<Operator::equal>},
    {"!=", operator_test<Operator::unequal>},
    {"ne", operator_test<Operator::unequal>},
    {"<", operator_test<Operator::less>},
    {"lt", operator_test<Operator::less>},
    {"lessthan", operator_test<Operator::less>},
    {"<=", operator_test<Operator::at_most>},
    {"le", operator_test<Operator::at_most>},
    {">", operator_test<Operator::greater>},
    {"gt", operator_test<Operator::greater>},
    {"greaterthan", operator_test<Operator::greater>},
    {">=", operator_test<Operator::at_least>},
    {"ge", operator_test<Operator::at_least>},
};

}  // namespace

Builtin find_test(std::string_view name) { return find_builtin(all_tests, name); }

}  // namespace waste::jinja
