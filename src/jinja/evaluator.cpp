#include "jinja/evaluator.hpp"

#include "jinja/access.hpp"
#include "jinja/globals.hpp"
#include "jinja/iteration.hpp"
#include "jinja/printing.hpp"

namespace waste::jinja {
namespace {

class Scope;
using ScopePointer = std::shared_ptr<Scope>;

/// The variables of the template, of one turn of a loop, or of one call of a macro. `if` has none of its own.
class Scope : public Object {
 public:
  Scope(Runtime& runtime, ScopePointer outer) : Object(&runtime), outer_(std::move(outer)) {}

  /// Null if neither this scope nor one around it has the name.
  const Value* find(Name name) {
    const Value* own = find_own(name);
    return own != nullptr || !outer_ ? own : outer_->find(name);
  }

  void set(Name name, Value value) {
    if (Value* own = find_own(name)) {
      *own = std::move(value);
    } else {
      grow(sizeof(variables_[0]));
      variables_.emplace_back(name, std::move(value));
    }
  }

 private:
  Value* find_own(Name name) {
    runtime()->step(variables_.size() / 16);
    for (auto& [known, value] : variables_) {
      if (known == name) return &value;
    }
    return nullptr;
  }

  ScopePointer outer_;
  std::vector<std::pair<Name, Value>> variables_;
};

struct Macro : Object {
  using Object::Object;
  const Statement* definition = nullptr;
  ScopePointer scope;
};

/// Cuts a loop's ties to the stack when its statement ends, since a namespace may keep `loop` for longer.
struct LoopInProgress {
  explicit LoopInProgress(Loop& started) : loop(started) {}
  LoopInProgress(const LoopInProgress&) = delete;
  LoopInProgress& operator=(const LoopInProgress&) = delete;
  ~LoopInProgress() {
    loop.read = nullptr;
    loop.recurse = nullptr;
  }
  Loop& loop;
};

class Evaluator {
 public:
  Evaluator(std::span<const Value> context, Runtime& runtime) : context_(context), runtime_(runtime) {}

  void run_template(const Block& body, StringBuilder& out) { run(body, enter(body, nullptr), out); }

 private:
  enum class Flow { onward, leave, skip };
  using Type = Expression::Type;

  Descent descend(int line) {
    runtime_.line = line;
    runtime_.step();
    if (depth_ >= runtime_.limits().depth) Runtime::stop("recurses", runtime_.limits().depth, "levels deep");
    return Descent(depth_);
  }

  ScopePointer enter(const Block& block, const ScopePointer& outer) {
    auto scope = std::make_shared<Scope>(runtime_, outer);
    for (const Name name : block.hidden) scope->set(name, {});
    runtime_.step(block.hidden.size());
    return scope;
  }

  Flow run(const Block& block, const ScopePointer& scope, StringBuilder& out) {
    for (const Statement& statement : block.statements) {
      const Descent descent = descend(statement.line);
      if (const Flow flow = run(statement, scope, out); flow != Flow::onward) return flow;
    }
    return Flow::onward;
  }

  Flow run(const Statement& statement, const ScopePointer& scope, StringBuilder& out) {
    switch (statement.type) {
      case Statement::Type::print:
        write_text(runtime_, value_of(statement.values[0], scope), out);
        break;
      case Statement::Type::branch:
        for (std::size_t arm = 0; arm < statement.blocks.size(); ++arm) {
          if (arm == statement.values.size() || value_of(statement.values[arm], scope).truth()) {
            return run(statement.blocks[arm], scope, out);
          }
        }
        break;
      case Statement::Type::loop:
        return run_loop(statement, value_of(statement.values[0], scope), 0, scope, out);
      case Statement::Type::assign:
        assign(statement.targets[0], value_of(statement.values[0], scope), scope);
        break;
      case Statement::Type::capture:
        return run_capture(statement, scope, out);
      case Statement::Type::with:
      case Statement::Type::generation:
        return run_with(statement, scope, out);
      case Statement::Type::macro:
        scope->set(statement.subject->name, make_macro(statement, scope));
        break;
      case Statement::Type::call:
        out.append(call(*statement.subject, scope, &statement).text());
        break;
      case Statement::Type::leave:
        return Flow::leave;
      case Statement::Type::skip:
        return Flow::skip;
    }
    return Flow::onward;
  }

  Flow run_capture(const Statement& statement, const ScopePointer& scope, StringBuilder& out) {
    StringBuilder text(runtime_);
    const ScopePointer inner = enter(statement.blocks[0], scope);
    if (const Flow flow = run(statement.blocks[0], inner, text); flow != Flow::onward) return flow;
    captured_ = text.finish();
    const Value result = value_of(statement.values[0], inner);
    statement.targets.empty() ? out.append(result.text()) : assign(statement.targets[0], result, scope);
    return Flow::onward;
  }

  Flow run_with(const Statement& statement, const ScopePointer& scope, StringBuilder& out) {
    const ScopePointer inner = enter(statement.blocks[0], scope);
    for (std::size_t index = 0; index < statement.targets.size(); ++index) {
      assign(statement.targets[index], value_of(statement.values[index], scope), inner);
    }
    return run(statement.blocks[0], inner, out);
  }

  Flow run_loop(const Statement& statement, const Value& source, std::size_t depth, const ScopePointer& scope,
                StringBuilder& out) {
    const Value handle(Kind::loop, std::make_shared<Loop>(&runtime_));
    auto& loop = handle.as<Loop>();
    loop.enclose(source.nesting());
    loop.depth = depth;
    Cursor cursor(runtime_, source);
    const LoopInProgress progress(loop);
    if (statement.values.size() == 1 && source.is_indexed()) {
      loop.items = source;
    } else {
      loop.items = make_sequence(runtime_, Kind::list);
      loop.read = [&] { return next_admitted(statement, cursor, scope); };
    }
    if (statement.recursive) {
      loop.recurse = [&](const Value& children) {
        StringBuilder text(runtime_);
        run_loop(statement, children, depth + 1, scope, text);
        return text.finish();
      };
    }
    // As in Jinja, `else` also runs if every turn was cut short.
    bool finished_a_turn = false;
    for (std::size_t index = 0; loop.reaches(index); ++index) {
      loop.index = index;
      const ScopePointer inner = enter(statement.blocks[0], scope);
      inner->set(loop_name, handle);
      assign(statement.targets[0], loop.item(index), inner);
      const Flow flow = run(statement.blocks[0], inner, out);
      if (flow == Flow::leave) break;
      finished_a_turn = finished_a_turn || flow == Flow::onward;
    }
    if (finished_a_turn || statement.blocks.size() == 1) return Flow::onward;
    return run(statement.blocks[1], enter(statement.blocks[1], scope), out);
  }

  std::optional<Value> next_admitted(const Statement& loop, Cursor& cursor, const ScopePointer& scope) {
    for (;;) {
      std::optional<Value> item = cursor.next();
      if (!item || loop.values.size() == 1) return item;
      const auto inner = std::make_shared<Scope>(runtime_, scope);
      assign(loop.targets[0], *item, inner);
      if (value_of(loop.values[1], inner).truth()) return item;
    }
  }

  void assign(const Expression& target, const Value& value, const ScopePointer& scope) {
    if (target.type == Type::variable) return scope->set(target.name, value);
    if (target.type == Type::attribute)
      return set_in_namespace(value_of(target.operands[0], scope), target.value, value);
    const Value all = collect(runtime_, value);
    const auto& items = all.as<Sequence>();
    if (items.size() != target.operands.size()) {
      reject("cannot unpack {} values into {} names", items.size(), target.operands.size());
    }
    runtime_.step(items.size());
    for (std::size_t index = 0; index < items.size(); ++index) assign(target.operands[index], items.at(index), scope);
  }

  Value value_of(const Expression& expression, const ScopePointer& scope) {
    const Descent descent = descend(expression.line);
    switch (expression.type) {
      case Type::variable:
        return look_up(expression, *scope);
      case Type::captured:
        return captured_;
      case Type::list:
      case Type::tuple:
      case Type::dict:
        return collection(expression, scope);
      case Type::attribute:
      case Type::plus:
      case Type::minus:
      case Type::negation:
        return unary(expression, value_of(expression.operands[0], scope));
      case Type::item:
      case Type::slice:
        return subscript(expression, scope);
      case Type::call:
      case Type::filter:
      case Type::test:
        return call(expression, scope, nullptr);
      case Type::operation:
      case Type::comparison:
        return operation(expression, scope);
      case Type::all:
      case Type::any:
      case Type::choice:
        return decision(expression, scope);
      default:
        return expression.value;
    }
  }

  Value look_up(const Expression& variable, Scope& scope) const {
    const Value* local = scope.find(variable.name);
    const Value& found = local != nullptr ? *local : context_[variable.name];
    return found.is(Kind::undefined) && found.shares_object({}) ? Value::missing(variable.value) : found;
  }

  Value unary(const Expression& expression, const Value& operand) {
    if (expression.type == Type::attribute) return get_attribute(runtime_, operand, expression.value);
    if (expression.type == Type::negation) return Value::boolean(!operand.truth());
    return with_sign(operand, expression.type == Type::minus);
  }

  Value collection(const Expression& expression, const ScopePointer& scope) {
    const auto& operands = expression.operands;
    if (expression.type != Type::dict) {
      Value list = make_sequence(runtime_, expression.type == Type::list ? Kind::list : Kind::tuple);
      for (const Expression& item : operands) list.as<Sequence>().push(value_of(item, scope));
      return list;
    }
    Value dict = make_dict(runtime_);
    for (std::size_t index = 0; index < operands.size(); index += 2) {
      const Value key = value_of(operands[index], scope);
      dict.as<Dict>().set(key, value_of(operands[index + 1], scope));
    }
    return dict;
  }

  Value subscript(const Expression& expression, const ScopePointer& scope) {
    const Value object = value_of(expression.operands[0], scope);
    const Value first = value_of(expression.operands[1], scope);
    if (expression.type == Type::item) return get_item(runtime_, object, first);
    const Value stop = value_of(expression.operands[2], scope);
    return get_slice(runtime_, object, first, stop, value_of(expression.operands[3], scope));
  }

  Value operation(const Expression& expression, const ScopePointer& scope) {
    const bool compares = expression.type == Type::comparison;
    Value left = value_of(expression.operands[0], scope);
    for (std::size_t index = 0; index < expression.operators.size(); ++index) {
      Value right = value_of(expression.operands[index + 1], scope);
      runtime_.line = expression.operands[index + 1].line;
      Value result = operate(runtime_, expression.operators[index], left, right);
      if (compares && !result.truth()) return result;
      left = std::move(compares ? right : result);
    }
    return compares ? Value::boolean(true) : left;
  }

  Value decision(const Expression& expression, const ScopePointer& scope) {
    const auto& operands = expression.operands;
    Value value = value_of(operands[0], scope);
    if (expression.type == Type::choice) {
      const std::size_t chosen = value.truth() ? 1 : 2;
      return chosen < operands.size() ? value_of(operands[chosen], scope) : Value();
    }
    for (std::size_t index = 1; index < operands.size() && value.truth() == (expression.type == Type::all); ++index) {
      value = value_of(operands[index], scope);
    }
    return value;
  }

  void add_argument(const Expression& argument, const ScopePointer& scope, Call& arguments) {
    const bool wrapped = argument.type >= Type::keyword && argument.type <= Type::spread_keywords;
    Value value = value_of(wrapped ? argument.operands[0] : argument, scope);
    if (argument.type == Type::keyword) {
      arguments.named.emplace_back(argument.value, std::move(value));
    } else if (argument.type == Type::spread) {
      Cursor cursor(runtime_, value);
      while (auto item = cursor.next()) {
        arguments.positional.push_back(std::move(*item));
        require_few(arguments);
      }
    } else if (argument.type == Type::spread_keywords) {
      if (!value.is(Kind::dict)) value.mismatch("a mapping after **");
      for (const auto& entry : value.as<Dict>().entries()) {
        if (!entry.first.is_string()) entry.first.mismatch("a string as an argument's name");
        arguments.named.push_back(entry);
        require_few(arguments);
      }
    } else {
      arguments.positional.push_back(std::move(value));
    }
    require_few(arguments);
  }

  /// Arguments are not counted as memory, and each level of recursion has its own.
  void require_few(const Call& arguments) {
    constexpr std::size_t most = 1000;
    runtime_.step();
    if (arguments.positional.size() + arguments.named.size() > most) Runtime::stop("passes", most, "arguments");
  }

  /// A call, filter or test. `caller` is the call statement, if it is in one.
  Value call(const Expression& expression, const ScopePointer& scope, const Statement* caller) {
    const Value subject = value_of(expression.operands[0], scope);
    Call arguments{runtime_};
    for (std::size_t index = 1; index < expression.operands.size(); ++index) {
      add_argument(expression.operands[index], scope, arguments);
    }
    if (caller != nullptr) arguments.named.emplace_back(Value::constant("caller"), make_macro(*caller, scope));
    runtime_.line = expression.line;
    if (expression.type != Type::call) {
      arguments.name = expression.value.bytes();
      if (expression.builtin == nullptr) {
        lack("the {} '{}'", expression.type == Type::filter ? "filter" : "test", arguments.name);
      }
      return expression.builtin(subject, arguments);
    }
    if (subject.is(Kind::macro)) return call_macro(subject.as<Macro>(), arguments);
    if (subject.is(Kind::loop)) {
      if (!subject.as<Loop>().recurse) reject("only a running loop that is marked 'recursive' can be called");
      arguments.name = "loop";
      return subject.as<Loop>().recurse(arguments.only("iterable"));
    }
    if (!subject.is(Kind::function)) subject.mismatch("something to call");
    const auto& function = subject.as<Function>();
    arguments.name = function.name;
    if (function.run == nullptr) lack("the function '{}'", function.name);
    return function.run(function.self, arguments);
  }

  Value make_macro(const Statement& definition, const ScopePointer& scope) {
    const auto macro = runtime_.make_lasting<Macro>();
    macro->definition = &definition;
    macro->scope = scope;
    return {Kind::macro, macro};
  }

  Value call_macro(const Macro& macro, Call& arguments) {
    const Statement& definition = *macro.definition;
    const ScopePointer scope = enter(definition.blocks[0], macro.scope);
    bind_parameters(definition, arguments, scope);
    StringBuilder text(runtime_);
    run(definition.blocks[0], scope, text);
    return text.finish();
  }

  void bind_parameters(const Statement& macro, Call& arguments, const ScopePointer& scope) {
    const auto& parameters = macro.targets;
    const std::size_t first_default = parameters.size() - macro.values.size();
    std::vector<std::size_t> defaulted;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      runtime_.step();
      const auto given = index < arguments.positional.size() ? std::optional(arguments.positional[index])
                                                             : arguments.take(parameters[index].value.bytes());
      scope->set(parameters[index].name, given.value_or(Value()));
      if (!given && index >= first_default) defaulted.push_back(index);
    }
    auto& extra = arguments.positional;
    extra.erase(extra.begin(), extra.begin() + static_cast<std::ptrdiff_t>(std::min(extra.size(), parameters.size())));
    arguments.name = macro.type == Statement::Type::macro ? macro.subject->value.bytes() : "caller";
    if (macro.takes_caller) scope->set(caller_name, arguments.take("caller").value_or(Value()));
    if (macro.takes_varargs) {
      scope->set(varargs_name, make_sequence(runtime_, Kind::tuple, extra));
    } else if (!extra.empty()) {
      reject("'{}' takes at most {} arguments", arguments.name, parameters.size());
    }
    extra.clear();
    macro.takes_kwargs ? scope->set(kwargs_name, dict_function({}, arguments)) : arguments.bind_nothing();
    for (const std::size_t index : defaulted) {
      scope->set(parameters[index].name, value_of(macro.values[index - first_default], scope));
    }
  }

  std::span<const Value> context_;
  Runtime& runtime_;
  Value captured_;
  std::size_t depth_ = 0;
};

}  // namespace

Text evaluate(const Program& program, std::span<const Value> context, Runtime& runtime) {
  StringBuilder out(runtime);
  Evaluator(context, runtime).run_template(program.body, out);
  return out.release();
}

}  // namespace waste::jinja
