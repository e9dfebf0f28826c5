#pragma once
// Python's values, as far as a template can tell. All are immutable but namespaces, iterators and loops.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "jinja/runtime.hpp"
#include "jinja/text.hpp"

namespace waste::jinja {

/// Holds every JSON integer. Arithmetic past max_integer is refused, where Python's would go on.
using Integer = __int128;
inline constexpr double max_integer = 1e36;

enum class Kind : char {
  undefined,
  none,
  boolean,
  integer,
  real,
  string,
  markup,  ///< a string from `safe` or `escape`, which escapes what is added to it
  list,
  tuple,
  range,
  keys,  ///< the three views of a dict
  values,
  items,
  iterator,  ///< what `map`, `select` and the like give: true even if empty, without a length, and read once
  dict,
  space,  ///< namespace()
  function,
  macro,
  loop,
};

class Value {
 public:
  Value() = default;
  Value(Kind kind, std::shared_ptr<Object> object, Origin origin = Origin::trusted)
      : kind_(kind), origin_(origin), object_(std::move(object)) {}

  /// Undefined. A `name` that is a string is quoted when its use is an error. It ends in "()" for a forbidden method.
  static Value missing(const Value& name);
  static Value none(Origin origin = Origin::trusted) { return {Kind::none, nullptr, origin}; }
  static Value boolean(bool truth, Origin origin = Origin::trusted);
  static Value integer(Integer number, Origin origin = Origin::trusted);
  static Value real(double number, Origin origin = Origin::trusted);
  /// A string that belongs to no render.
  static Value constant(std::string_view bytes);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_string() const { return is(Kind::string) || is(Kind::markup); }
  bool is_integral() const { return is(Kind::integer) || is(Kind::boolean); }
  bool is_number() const { return is_integral() || is(Kind::real); }
  bool is_indexed() const { return kind_ >= Kind::list && kind_ <= Kind::range; }
  bool is_view() const { return kind_ >= Kind::keys && kind_ <= Kind::items; }
  bool is_iterable() const { return is(Kind::undefined) || (kind_ >= Kind::string && kind_ <= Kind::dict); }
  /// Python's name for the type.
  std::string_view type() const;
  bool truth() const;
  /// Of what is printed for a number, and of the brackets, commas and quotes printed for anything else.
  Origin origin() const { return origin_; }
  std::size_t nesting() const { return object_ && !is(Kind::space) ? object_->nesting() : 0; }

  // These throw if the value is of another type.
  Integer whole() const;
  double number() const;
  /// Valid until the next concatenate().
  TextView text() const;
  std::string_view bytes() const { return text().bytes; }
  /// Throws "expected `wanted`", or that the value is undefined.
  [[noreturn]] void mismatch(std::string_view wanted) const;

  template <class T>
  T& as() const {
    return static_cast<T&>(*object_);
  }
  bool shares_object(const Value& other) const { return object_ == other.object_; }
  /// The same object as another kind that it also suits.
  Value retyped(Kind kind) const;
  Value from(Origin origin) const;

 private:
  friend class StringBuilder;
  Integer integer_ = 0;  ///< for a string, its bytes: it is a beginning of its String
  double real_ = 0;
  Kind kind_ = Kind::undefined;
  Origin origin_ = Origin::trusted;
  std::shared_ptr<Object> object_;
};

struct String : Object {
  using Object::Object;
  Text text;
  bool ascii = true;
};

class StringBuilder {
 public:
  explicit StringBuilder(Runtime& runtime) : string_(std::make_shared<String>(&runtime)) {}
  /// Starts with the string `start`, and where it can, writes on in its buffer. That keeps a loop round
  /// `ns.text = ns.text + more` linear.
  StringBuilder(Runtime& runtime, const Value& start);

  void append(TextView text);
  void append(std::string_view bytes, Origin origin);
  void repeat(std::string_view bytes, Integer count, Origin origin);
  Value finish(Kind kind = Kind::string) const;
  Text release() { return std::move(string_->text); }

 private:
  void admit(std::string_view bytes);
  std::shared_ptr<String> string_;
};

Value make_string(Runtime& runtime, TextView text, Kind kind = Kind::string);
Value make_string(Runtime& runtime, std::string_view bytes, Origin origin);

/// The object of every kind from list to iterator.
class Sequence : public Object {
 public:
  struct Range {
    Integer start = 0, stop = 0, step = 0;
    std::size_t count = 0;
    Origin origin = Origin::trusted;
  };
  using Object::Object;

  std::size_t size() const { return range.step != 0 ? range.count : items_.size(); }
  Value at(std::size_t index) const;
  void push(Value item);

  Range range;           ///< stands for the items if it has a step
  std::size_t read = 0;  ///< an iterator's place

 private:
  std::vector<Value> items_;
};

Value make_sequence(Runtime& runtime, Kind kind, const std::vector<Value>& items = {});

/// The object of a dict or a namespace. Keeps the order of insertion.
class Dict : public Object {
 public:
  using Object::Object;

  const std::vector<std::pair<Value, Value>>& entries() const { return entries_; }
  /// Null if absent. Throws if `key` cannot be hashed.
  const Value* find(const Value& key) const;
  void set(const Value& key, Value value);

 private:
  std::size_t position(const Value& key) const;
  std::vector<std::pair<Value, Value>> entries_;
  std::unordered_multimap<std::size_t, std::size_t> by_hash_;  ///< empty while there are few entries
};

Value make_dict(Runtime& runtime);

}  // namespace waste::jinja
