#pragma once
// A parsed template.

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jinja/call.hpp"
#include "jinja/operators.hpp"

namespace waste::jinja {

/// A variable's number in Program::names.
using Name = std::size_t;
/// The names that statements bind themselves come first.
enum : Name { loop_name, caller_name, varargs_name, kwargs_name };

struct Expression {
  /// With the operands that each has.
  enum class Type {
    constant,
    variable,
    captured,   ///< the text of the block that is being filtered
    list,       ///< items
    tuple,      ///< items
    dict,       ///< key, value, key, value...
    attribute,  ///< object
    item,       ///< object, key
    slice,      ///< object, start, stop, step
    call,       ///< function, arguments
    filter,     ///< subject, arguments
    test,       ///< subject, arguments
    keyword,    ///< value; these three are arguments: name=value, *list and **dict
    spread,
    spread_keywords,
    plus,
    minus,
    negation,
    operation,   ///< two or more, with `operators` between them, from left to right
    comparison,  ///< the same
    all,         ///< two or more, with `and` between them
    any,         ///< the same with `or`
    choice,      ///< condition, value, and perhaps another value
  };
  Type type = Type::constant;
  int line = 1;
  Value value;  ///< a constant, or the name of a variable, attribute, filter, test or keyword
  Name name = 0;
  Builtin builtin = nullptr;  ///< null if no such filter or test is known
  std::vector<Operator> operators;
  std::vector<Expression> operands;
  std::size_t height = 1;
};

struct Statement;

struct Block {
  std::vector<Statement> statements;
  /// Undefined from the start of this scope, even if the caller gave them. See scopes.hpp.
  std::vector<Name> hidden;
};

struct Statement {
  /// With the members that each uses.
  enum class Type {
    print,       ///< values: one
    branch,      ///< values: the conditions; blocks: one each, and perhaps `else`
    loop,        ///< targets: one; values: the items, and perhaps a condition; blocks: the body, and perhaps `else`
    assign,      ///< targets: one; values: one
    capture,     ///< `set` or `filter` round a block. targets: one or none; values: one, over Type::captured
    with,        ///< targets and values in pairs; blocks: one
    macro,       ///< targets: the parameters; values: the last ones' defaults; blocks: one; subject: its variable
    call,        ///< as a macro; subject: the call that gets it as `caller`
    generation,  ///< blocks: one
    leave,       ///< `break`
    skip,        ///< `continue`
  };
  Type type = Type::print;
  int line = 1;
  std::vector<Expression> targets;  ///< variables, attributes of variables, and tuples of targets
  std::vector<Expression> values;
  std::vector<Block> blocks;
  std::optional<Expression> subject;
  bool recursive = false;
  /// A macro takes a caller, or further arguments, only if its body uses them.
  bool takes_caller = false;
  bool takes_varargs = false;
  bool takes_kwargs = false;
};

struct Program {
  Block body;
  std::map<std::string, Name, std::less<>> names{
      {"loop", loop_name}, {"caller", caller_name}, {"varargs", varargs_name}, {"kwargs", kwargs_name}};
};

}  // namespace waste::jinja
