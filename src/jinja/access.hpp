#pragma once
// x.name, x[key] and x[a:b:c]. The first two give Undefined for what is absent, and throw if x itself is undefined.

#include "jinja/value.hpp"

namespace waste::jinja {

/// A method or attribute, or else an item.
Value get_attribute(Runtime& runtime, const Value& object, const Value& name);
/// An item, or else a method or attribute: `schema['items']` is a method where the key is absent.
Value get_item(Runtime& runtime, const Value& object, const Value& key);
/// The bounds are integers or None.
Value get_slice(Runtime& runtime, const Value& object, const Value& start, const Value& stop, const Value& step);

/// Python's range(). `step` is not 0.
Sequence::Range make_range(Integer start, Integer stop, Integer step);

}  // namespace waste::jinja
