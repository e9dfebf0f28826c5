#pragma once

#include <array>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "jinja/lexer.hpp"
#include "jinja/syntax.hpp"

namespace waste::jinja {

/// Reads lexemes, and the expressions among them, with Jinja's precedence.
class ExpressionParser {
 public:
  /// Keeps `line` at the lexeme being read, and numbers variables in `program`.
  ExpressionParser(std::vector<Lexeme> lexemes, Program& program, int& line)
      : lexemes_(std::move(lexemes)), program_(program), line_(line) {}

  const Lexeme& peek(std::size_t ahead = 0) const;
  const Lexeme& next();
  bool at(Lexeme::Type type) const { return peek().type == type; }
  /// Whether this word or symbol comes next.
  bool at(std::string_view spelling, std::size_t ahead = 0) const;
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  const Lexeme& expect(Lexeme::Type type, std::string_view what);
  [[noreturn]] void unexpected(std::string_view wanted) const;

  Expression expression();
  /// One expression, or several with commas. Without `choices` it stops before an `if`.
  Expression expressions(bool choices = true);
  Expression variable();
  /// What `set`, `for` and `with` assign to.
  Expression target(bool attributes);
  /// A filter's name and arguments, after the bar.
  Expression filter(Expression subject);
  Expression node(Expression::Type type, std::vector<Expression> operands = {}) const;
  /// Counts a level of nesting, of statements too.
  [[nodiscard]] Descent descend();

  /// A filter or test that is not known. Like Jinja, we refuse it at once, unless an `if` may keep it from running.
  struct Unknown {
    std::string construct;
    int line = 1;
  };
  std::vector<Unknown> unknown;
  /// How often `loop`, `caller`, `varargs` and `kwargs` were named.
  std::array<std::size_t, kwargs_name + 1> uses{};

 private:
  using Type = Expression::Type;
  Expression wrap(Type type, Expression operand) const;
  Expression constant(Value value) const;
  Expression sequence(bool choices, bool bracketed);
  Expression logic(Type type = Type::any);
  Expression negation();
  Expression operation(std::size_t level);
  std::optional<Operator> take_operator(std::size_t level);
  Expression unary(bool with_filters);
  Expression primary();
  Expression collection(Type type, std::string_view closing);
  Expression postfix(Expression subject);
  Expression subscript(Expression object);
  Expression test(Expression subject);
  Expression builtin(Type type, Expression subject);
  Expression with_arguments(Expression call);

  std::vector<Lexeme> lexemes_;
  Program& program_;
  int& line_;
  std::size_t at_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace waste::jinja
