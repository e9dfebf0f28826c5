#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "jinja/value.hpp"

namespace waste::jinja {

/// Python's iter(): a string's characters, a dict's keys, a sequence's items, and nothing of Undefined.
class Cursor {
 public:
  /// Throws if `source` is not iterable.
  Cursor(Runtime& runtime, Value source);
  std::optional<Value> next();

 private:
  Runtime& runtime_;
  Value source_;
  std::size_t at_ = 0;
};

/// What iterating gives, as a value whose object is a Sequence. Uses up an iterator.
Value collect(Runtime& runtime, const Value& source);
/// The same, as a new value of this kind.
Value collect_as(Runtime& runtime, const Value& source, Kind kind);
/// Python's len().
std::size_t length_of(Runtime& runtime, const Value& value);
/// One of a dict's three views.
Value view_of(Runtime& runtime, const Value& dict, Kind kind);

/// The `loop` of a for statement.
struct Loop : Object {
  using Object::Object;

  /// Whether there is an item number `wanted`. Reads no further ahead than that, since a loop's condition may depend
  /// on what its body has done.
  bool reaches(std::size_t wanted);
  Value item(std::size_t number) const { return items.as<Sequence>().at(number); }

  Value items;  ///< those read so far
  std::size_t index = 0;
  std::size_t depth = 0;
  Value last_changed;  ///< a namespace, once changed() is called
  // Both are empty once the statement has ended.
  std::function<std::optional<Value>()> read;
  std::function<Value(const Value&)> recurse;
};

}  // namespace waste::jinja
