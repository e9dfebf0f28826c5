#include "jinja/scopes.hpp"

#include <set>

namespace waste::jinja {
namespace {

/// The names that one scope uses itself, apart from the scopes inside it.
class NameUses {
 public:
  /// `owner` is the statement whose block `scope` is, if its targets are bound there.
  static void analyse(Block& scope, const NameUses* outer, const Statement* owner) {
    NameUses uses(scope, outer);
    if (owner != nullptr) {
      for (const Expression& target : owner->targets) uses.read(target);
      if (owner->subject) {
        for (const Expression& fallback : owner->values) uses.read(fallback);
      }
    }
    uses.visit(scope, false);
    uses.descend(scope);
  }

 private:
  using Type = Statement::Type;
  NameUses(Block& scope, const NameUses* outer) : scope_(scope), outer_(outer) {}

  bool knows(Name name) const { return names_.contains(name) || (outer_ != nullptr && outer_->knows(name)); }

  void read(const Expression& expression) {
    if (expression.type == Expression::Type::variable) names_.insert(expression.name);
    for (const Expression& operand : expression.operands) read(operand);
  }

  void write(const Expression& target, bool conditional) {
    if (target.type == Expression::Type::tuple) {
      for (const Expression& part : target.operands) write(part, conditional);
    } else if (target.type == Expression::Type::variable && !conditional && !knows(target.name)) {
      if (target.name > kwargs_name) scope_.hidden.push_back(target.name);
    }
    read(target);
  }

  void visit(const Block& block, bool conditional) {
    for (const Statement& statement : block.statements) {
      if (statement.type == Type::macro) {
        write(*statement.subject, conditional);
      } else if (statement.type == Type::call) {
        read(*statement.subject);
      } else if (statement.type == Type::loop) {
        read(statement.values[0]);
      } else if (statement.type != Type::capture || statement.targets.empty()) {
        for (const Expression& value : statement.values) read(value);
      }
      if (statement.type == Type::assign || statement.type == Type::capture) {
        for (const Expression& target : statement.targets) write(target, conditional);
      } else if (statement.type == Type::branch) {
        for (const Block& arm : statement.blocks) visit(arm, true);
      }
    }
  }

  void descend(Block& block) const {
    for (Statement& statement : block.statements) {
      for (Block& inner : statement.blocks) {
        if (statement.type == Type::branch) {
          descend(inner);
        } else {
          const bool binds = statement.type != Type::capture && &inner == statement.blocks.data();
          analyse(inner, this, binds ? &statement : nullptr);
        }
      }
    }
  }

  Block& scope_;
  const NameUses* outer_;
  std::set<Name> names_;
};

}  // namespace

void find_hidden_names(Block& body) { NameUses::analyse(body, nullptr, nullptr); }

}  // namespace waste::jinja
