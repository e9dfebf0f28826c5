#pragma once
// Python's ==, <, in and hash().

#include <compare>
#include <cstddef>
#include <vector>

#include "jinja/value.hpp"

namespace waste::jinja {

bool equal(Runtime& runtime, const Value& a, const Value& b);
/// Throws for types that have no order.
std::partial_ordering order(Runtime& runtime, const Value& a, const Value& b);
/// The places of the items of `keys`, a list, in the order of a stable sort.
std::vector<std::size_t> sorted_places(Runtime& runtime, const Value& keys, bool descending = false);
bool contains(Runtime& runtime, const Value& container, const Value& item);
bool is_hashable(Runtime& runtime, const Value& value);
/// Throws unless is_hashable().
std::size_t hash(Runtime& runtime, const Value& value);

}  // namespace waste::jinja
