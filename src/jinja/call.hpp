#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "jinja/value.hpp"

namespace waste::jinja {

/// The arguments of a filter, test, method, function or macro.
struct Call {
  Runtime& runtime;
  std::string_view name;
  std::vector<Value> positional;
  std::vector<std::pair<Value, Value>> named;

  /// The arguments in the order of `parameters`, of which the first `required` must be given. A parameter without a
  /// name can only be given by position.
  template <std::size_t Count>
  std::array<std::optional<Value>, Count> bind(const std::string_view (&parameters)[Count],
                                               std::size_t required = 0) const {
    std::array<std::optional<Value>, Count> bound;
    bind_into(parameters, required, bound);
    return bound;
  }
  void bind_nothing() const { bind_into({}, 0, {}); }
  Value only(std::string_view parameter = "") const { return *bind({parameter}, 1)[0]; }
  /// Removes a named argument.
  std::optional<Value> take(std::string_view parameter);

 private:
  void bind_into(std::span<const std::string_view> parameters, std::size_t required,
                 std::span<std::optional<Value>> bound) const;
};

inline bool is_true(const std::optional<Value>& argument) { return argument && argument->truth(); }
/// Whether it is there, and not None.
inline bool is_given(const std::optional<Value>& argument) { return argument && !argument->is(Kind::none); }

/// `self` is what is filtered or tested, or what the method belongs to.
using Builtin = Value (*)(const Value& self, Call& call);

struct NamedBuiltin {
  std::string_view name;
  Builtin run = nullptr;
};

/// Null if absent.
inline Builtin find_builtin(std::span<const NamedBuiltin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamedBuiltin::name);
  return found == table.end() ? nullptr : found->run;
}

/// Whether `name` is among `words`, each of which has a space before and after it.
bool is_among(std::string_view words, std::string_view name);

/// A global function, or a method with its object.
struct Function : Object {
  using Object::Object;
  std::string name;
  Builtin run = nullptr;  ///< null for one that Python has and this library lacks
  Value self;
};

Value make_function(Runtime& runtime, std::string_view name, Builtin run, const Value& self = {});

}  // namespace waste::jinja
