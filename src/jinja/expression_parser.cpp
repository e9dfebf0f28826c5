#include "jinja/expression_parser.hpp"

#include <algorithm>

#include "jinja/filters.hpp"
#include "jinja/tests.hpp"

namespace waste::jinja {
namespace {

struct Infix {
  std::string_view spelling;
  Operator op;
  std::size_t level;  ///< a higher one binds tighter
};

constexpr Infix infixes[] = {
    {"==", Operator::equal, 0},   {"!=", Operator::unequal, 0},      {"<", Operator::less, 0},
    {"<=", Operator::at_most, 0}, {">", Operator::greater, 0},       {">=", Operator::at_least, 0},
    {"in", Operator::in, 0},      {"+", Operator::add, 1},           {"-", Operator::subtract, 1},
    {"~", Operator::join, 2},     {"*", Operator::multiply, 3},      {"/", Operator::divide, 3},
    {"%", Operator::modulo, 3},   {"//", Operator::floor_divide, 3}, {"**", Operator::power, 4},
};
constexpr std::size_t tightest_level = 4;

void adopt(Expression& parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  if (parent.height > max_nesting) wrong_syntax("an expression is nested more than {} deep", max_nesting);
  parent.operands.push_back(std::move(operand));
}

bool is_target(const Expression& expression) {
  return expression.type == Expression::Type::variable ||
         (expression.type == Expression::Type::tuple && std::ranges::all_of(expression.operands, is_target));
}

}  // namespace

const Lexeme& ExpressionParser::peek(std::size_t ahead) const {
  return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)];
}

const Lexeme& ExpressionParser::next() {
  const Lexeme& taken = peek();
  line_ = taken.line;
  ++at_;
  return taken;
}

bool ExpressionParser::at(std::string_view spelling, std::size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.type == Lexeme::Type::name || lexeme.type == Lexeme::Type::symbol) && lexeme.spelling == spelling;
}

bool ExpressionParser::accept(std::string_view spelling) {
  if (!at(spelling)) return false;
  next();
  return true;
}

void ExpressionParser::expect(std::string_view spelling) {
  if (!accept(spelling)) unexpected(fmt::format("'{}'", spelling));
}

const Lexeme& ExpressionParser::expect(Lexeme::Type type, std::string_view what) {
  if (!at(type)) unexpected(what);
  return next();
}

void ExpressionParser::unexpected(std::string_view wanted) const {
  line_ = peek().line;
  if (at(Lexeme::Type::end)) wrong_syntax("expected {}, but the template ends", wanted);
  if (at(Lexeme::Type::string)) wrong_syntax("expected {}, not a string", wanted);
  wrong_syntax("expected {}, not '{:.40}'", wanted, peek().spelling);
}

Descent ExpressionParser::descend() {
  // A level of brackets takes a dozen frames of the stack. Python's own parser gives up near 70.
  constexpr std::size_t most = 64;
  if (depth_ >= most) wrong_syntax("the template is nested more than {} deep", most);
  return Descent(depth_);
}

Expression ExpressionParser::node(Type type, std::vector<Expression> operands) const {
  Expression made{.type = type, .line = line_};
  for (Expression& operand : operands) adopt(made, std::move(operand));
  return made;
}

Expression ExpressionParser::wrap(Type type, Expression operand) const {
  Expression made = node(type);
  adopt(made, std::move(operand));
  return made;
}

Expression ExpressionParser::constant(Value value) const { return {.line = line_, .value = std::move(value)}; }

Expression ExpressionParser::expression() {
  const Descent descent = descend();
  const std::size_t known = unknown.size();
  Expression result = logic();
  while (accept("if")) {
    Expression choice = wrap(Type::choice, logic());
    adopt(choice, std::move(result));
    if (accept("else")) adopt(choice, expression());
    result = std::move(choice);
    unknown.resize(known);
  }
  return result;
}

Expression ExpressionParser::expressions(bool choices) { return sequence(choices, false); }

Expression ExpressionParser::sequence(bool choices, bool bracketed) {
  const auto ended = [&] { return at(Lexeme::Type::close_print) || at(Lexeme::Type::close_tag) || at(")"); };
  Expression tuple = node(Type::tuple);
  if (ended() && !bracketed) unexpected("an expression");
  while (!ended()) {
    Expression item = choices ? expression() : logic();
    if (tuple.operands.empty() && !at(",")) return item;
    adopt(tuple, std::move(item));
    if (!accept(",")) break;
  }
  return tuple;
}

Expression ExpressionParser::logic(Type type) {
  const std::string_view word = type == Type::any ? "or" : "and";
  Expression chain = node(type);
  do {
    Expression operand = type == Type::any ? logic(Type::all) : negation();
    if (chain.operands.empty() && !at(word)) return operand;
    adopt(chain, std::move(operand));
  } while (accept(word));
  return chain;
}

Expression ExpressionParser::negation() {
  if (!accept("not")) return operation(0);
  const Descent descent = descend();
  return wrap(Type::negation, negation());
}

std::optional<Operator> ExpressionParser::take_operator(std::size_t level) {
  if (level == 0 && at("not") && at("in", 1)) {
    at_ += 2;
    return Operator::not_in;
  }
  for (const Infix& infix : infixes) {
    if (infix.level == level && accept(infix.spelling)) return infix.op;
  }
  return std::nullopt;
}

Expression ExpressionParser::operation(std::size_t level) {
  Expression chain = node(level == 0 ? Type::comparison : Type::operation);
  for (;;) {
    Expression operand = level == tightest_level ? unary(true) : operation(level + 1);
    const auto op = take_operator(level);
    if (!op && chain.operands.empty()) return operand;
    if (chain.operands.empty()) chain.line = line_;
    adopt(chain, std::move(operand));
    if (!op) return chain;
    chain.operators.push_back(*op);
  }
}

Expression ExpressionParser::unary(bool with_filters) {
  Expression result;
  if (at("-") || at("+")) {
    const Descent descent = descend();
    const Type type = next().spelling == "-" ? Type::minus : Type::plus;
    result = wrap(type, unary(false));
  } else {
    result = postfix(primary());
  }
  while (with_filters && (at("|") || at("is") || at("("))) {
    if (accept("|")) {
      result = filter(std::move(result));
    } else if (accept("is")) {
      result = test(std::move(result));
    } else {
      result = with_arguments(wrap(Type::call, std::move(result)));
    }
  }
  return result;
}

Expression ExpressionParser::variable() {
  const std::string& spelling = expect(Lexeme::Type::name, "a name").spelling;
  const Name name = program_.names.try_emplace(spelling, program_.names.size()).first->second;
  if (name < uses.size()) ++uses[name];
  return {.type = Type::variable, .line = line_, .value = Value::constant(spelling), .name = name};
}

Expression ExpressionParser::primary() {
  if (accept("true") || accept("True")) return constant(Value::boolean(true));
  if (accept("false") || accept("False")) return constant(Value::boolean(false));
  if (accept("none") || accept("None")) return constant(Value::none());
  if (at(Lexeme::Type::name)) return variable();
  if (at(Lexeme::Type::number)) return constant(next().number);
  if (at(Lexeme::Type::string)) {
    std::string text;
    while (at(Lexeme::Type::string)) text += next().spelling;
    return constant(Value::constant(text));
  }
  if (accept("[")) return collection(Type::list, "]");
  if (accept("{")) return collection(Type::dict, "}");
  if (!accept("(")) unexpected("an expression");
  Expression inner = sequence(true, true);
  expect(")");
  return inner;
}

Expression ExpressionParser::collection(Type type, std::string_view closing) {
  Expression made = node(type);
  while (!accept(closing)) {
    adopt(made, expression());
    if (type == Type::dict) {
      expect(":");
      adopt(made, expression());
    }
    if (!at(closing)) expect(",");
  }
  return made;
}

Expression ExpressionParser::postfix(Expression subject) {
  for (;;) {
    if (at("(")) {
      subject = with_arguments(wrap(Type::call, std::move(subject)));
    } else if (accept("[")) {
      subject = subscript(std::move(subject));
    } else if (!accept(".")) {
      return subject;
    } else if (peek().number.is(Kind::integer)) {
      subject = wrap(Type::item, std::move(subject));
      adopt(subject, constant(next().number));
    } else {
      subject = wrap(Type::attribute, std::move(subject));
      subject.value = Value::constant(expect(Lexeme::Type::name, "a name").spelling);
    }
  }
}

Expression ExpressionParser::subscript(Expression object) {
  Expression made = wrap(Type::item, std::move(object));
  adopt(made, at(":") ? constant(Value::none()) : expression());
  if (accept(":")) {
    made.type = Type::slice;
    adopt(made, at(":") || at("]") ? constant(Value::none()) : expression());
    adopt(made, accept(":") && !at("]") ? expression() : constant(Value::none()));
  }
  if (at(",")) lack("a subscript with a comma");
  expect("]");
  return made;
}

Expression ExpressionParser::builtin(Type type, Expression subject) {
  const std::string& name = expect(Lexeme::Type::name, "a name").spelling;
  const bool is_filter = type == Type::filter;
  if (at(".")) lack("a dot after the name of a filter or test");
  Expression made = wrap(type, std::move(subject));
  made.value = Value::constant(name);
  made.builtin = is_filter ? find_filter(name) : find_test(name);
  if (made.builtin == nullptr)
    unknown.push_back({fmt::format("the {} '{}'", is_filter ? "filter" : "test", name), line_});
  return made;
}

Expression ExpressionParser::filter(Expression subject) {
  Expression made = builtin(Type::filter, std::move(subject));
  if (at("(")) return with_arguments(std::move(made));
  return made;
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = accept("not");
  Expression made = builtin(Type::test, std::move(subject));
  const bool word = at(Lexeme::Type::name) && !at("else") && !at("or") && !at("and");
  if (at("(")) {
    made = with_arguments(std::move(made));
  } else if (word || at(Lexeme::Type::string) || at(Lexeme::Type::number) || at("[") || at("{")) {
    if (at("is")) wrong_syntax("one test follows another");
    adopt(made, postfix(primary()));
  }
  if (negated) return wrap(Type::negation, std::move(made));
  return made;
}

Expression ExpressionParser::with_arguments(Expression call) {
  expect("(");
  bool named = false;
  while (!accept(")")) {
    if (at("*") || at("**")) {
      const Type type = next().spelling == "*" ? Type::spread : Type::spread_keywords;
      adopt(call, wrap(type, expression()));
      named = true;
    } else if (at(Lexeme::Type::name) && at("=", 1)) {
      const Value keyword = Value::constant(next().spelling);
      next();
      adopt(call, wrap(Type::keyword, expression()));
      call.operands.back().value = keyword;
      named = true;
    } else {
      if (named) wrong_syntax("an argument without a name follows one with a name");
      adopt(call, expression());
    }
    if (!at(")")) expect(",");
  }
  return call;
}

Expression ExpressionParser::target(bool attributes) {
  Expression tuple = node(Type::tuple);
  do {
    Expression item = primary();
    if (!is_target(item)) wrong_syntax("only a name can be assigned to");
    if (attributes && item.type == Type::variable && accept(".")) {
      item = wrap(Type::attribute, std::move(item));
      item.value = Value::constant(expect(Lexeme::Type::name, "a name").spelling);
    }
    if (tuple.operands.empty() && !at(",")) return item;
    adopt(tuple, std::move(item));
  } while (accept(",") && !at(Lexeme::Type::close_tag));
  return tuple;
}

}  // namespace waste::jinja
