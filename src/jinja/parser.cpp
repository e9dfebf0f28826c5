#include "jinja/parser.hpp"

#include "jinja/expression_parser.hpp"
#include "jinja/scopes.hpp"

namespace waste::jinja {
namespace {

class StatementParser {
 public:
  StatementParser(std::string_view source, Program& program, int& line)
      : in_(lex(source, line), program, line), line_(line) {}

  /// A block that is a scope. Stops after the word `end`, or before `other`; at the template's end if there is none.
  Block scope(std::string_view end, std::string_view other = {}) {
    const std::size_t known = in_.unknown.size();
    Block made = block(end, other, {});
    if (in_.unknown.size() > known) {
      line_ = in_.unknown[known].line;
      lack("{}", in_.unknown[known].construct);
    }
    if (other.empty() && !end.empty()) in_.expect(end);
    return made;
  }

 private:
  using Type = Statement::Type;

  /// Reads from the end of the opening tag to the first word of a tag that starts with one of these three.
  Block block(std::string_view end, std::string_view second, std::string_view third) {
    const Descent descent = in_.descend();
    if (!end.empty()) {
      in_.accept(":");
      in_.expect(Lexeme::Type::close_tag, "'%}'");
    }
    Block made;
    while (!in_.at(Lexeme::Type::end)) {
      const Lexeme& first = in_.next();
      Statement statement{.line = first.line};
      if (first.type == Lexeme::Type::text) {
        statement.values.push_back({.line = first.line, .value = Value::constant(first.spelling)});
      } else if (first.type == Lexeme::Type::open_print) {
        statement.values.push_back(in_.expressions());
        in_.expect(Lexeme::Type::close_print, "'}}'");
      } else {
        if (in_.at(end) || in_.at(second) || in_.at(third)) return made;
        tag(statement, end);
        in_.expect(Lexeme::Type::close_tag, "'%}'");
      }
      made.statements.push_back(std::move(statement));
    }
    if (!end.empty()) in_.unexpected(fmt::format("'{}'", end));
    return made;
  }

  void tag(Statement& made, std::string_view end) {
    const std::string& word = in_.expect(Lexeme::Type::name, "the name of a tag").spelling;
    if (word == "if") return branch(made);
    if (word == "for") return loop(made);
    if (word == "set") return assignment(made);
    if (word == "filter") return capture(made, in_.filter(in_.node(Expression::Type::captured)), "endfilter");
    if (word == "with") return with(made);
    if (word == "macro" || word == "call") return macro(made, word == "call");
    if (word == "generation") {
      made.type = Type::generation;
      made.blocks.push_back(function_body("endgeneration"));
    } else if (word == "break" || word == "continue") {
      if (!in_loop_) wrong_syntax("'{}' is outside a loop", word);
      made.type = word == "break" ? Type::leave : Type::skip;
    } else if (is_among(" autoescape block extends from import include print ", word)) {
      lack("the tag '{}'", word);
    } else {
      wrong_syntax("the tag '{:.40}' is unknown here{}", word, end.empty() ? "" : fmt::format(", before '{}'", end));
    }
  }

  void branch(Statement& made) {
    made.type = Type::branch;
    const std::size_t known = in_.unknown.size();
    do {
      made.values.push_back(in_.expressions(false));
      made.blocks.push_back(block("endif", "elif", "else"));
    } while (in_.accept("elif"));
    if (in_.accept("else")) made.blocks.push_back(block("endif", {}, {}));
    in_.expect("endif");
    in_.unknown.resize(known);
  }

  void loop(Statement& made) {
    made.type = Type::loop;
    made.targets.push_back(in_.target(false));
    in_.expect("in");
    made.values.push_back(in_.expressions(false));
    if (in_.accept("if")) made.values.push_back(in_.expression());
    made.recursive = in_.accept("recursive");
    const bool outer = std::exchange(in_loop_, true);
    made.blocks.push_back(scope("endfor", "else"));
    in_loop_ = outer && !made.recursive;
    if (in_.accept("else")) {
      made.blocks.push_back(scope("endfor"));
    } else {
      in_.expect("endfor");
    }
    in_loop_ = outer;
  }

  void assignment(Statement& made) {
    made.targets.push_back(in_.target(true));
    if (!in_.accept("=")) return capture(made, in_.node(Expression::Type::captured), "endset");
    made.type = Type::assign;
    made.values.push_back(in_.expressions());
  }

  void capture(Statement& made, Expression filters, std::string_view end) {
    made.type = Type::capture;
    while (in_.accept("|")) filters = in_.filter(std::move(filters));
    made.values.push_back(std::move(filters));
    made.blocks.push_back(scope(end));
  }

  void with(Statement& made) {
    made.type = Type::with;
    while (!in_.at(Lexeme::Type::close_tag)) {
      if (!made.targets.empty()) in_.expect(",");
      made.targets.push_back(in_.target(false));
      in_.expect("=");
      made.values.push_back(in_.expression());
    }
    made.blocks.push_back(scope("endwith"));
  }

  void macro(Statement& made, bool is_caller) {
    made.type = is_caller ? Type::call : Type::macro;
    if (!is_caller) made.subject = in_.variable();
    if (!is_caller || in_.at("(")) parameters(made);
    if (is_caller) made.subject = in_.expression();
    if (is_caller && made.subject->type != Expression::Type::call) wrong_syntax("'call' needs a call");
    const auto before = in_.uses;
    made.blocks.push_back(function_body(is_caller ? "endcall" : "endmacro"));
    const auto takes = [&](Name name) {
      return in_.uses[name] > before[name] &&
             std::ranges::find(made.targets, name, &Expression::name) == made.targets.end();
    };
    made.takes_caller = takes(caller_name);
    made.takes_varargs = takes(varargs_name);
    made.takes_kwargs = takes(kwargs_name);
  }

  void parameters(Statement& made) {
    in_.expect("(");
    while (!in_.accept(")")) {
      if (!made.targets.empty()) in_.expect(",");
      made.targets.push_back(in_.variable());
      if (in_.accept("=")) {
        made.values.push_back(in_.expression());
      } else if (!made.values.empty()) {
        wrong_syntax("a parameter without a default follows one with a default");
      }
    }
  }

  Block function_body(std::string_view end) {
    const bool outer = std::exchange(in_loop_, false);
    Block body = scope(end);
    in_loop_ = outer;
    return body;
  }

  ExpressionParser in_;
  int& line_;
  bool in_loop_ = false;
};

}  // namespace

Program parse(std::string_view source, int& line) {
  Program program;
  program.body = StatementParser(source, program, line).scope({});
  find_hidden_names(program.body);
  return program;
}

}  // namespace waste::jinja
