#include "jinja/comparison.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "jinja/iteration.hpp"
#include "jinja/strings.hpp"

namespace waste::jinja {
namespace {

std::partial_ordering order_numbers(const Value& a, const Value& b) {
  const std::partial_ordering rough = a.number() <=> b.number();
  if (!std::is_eq(rough) || (a.is(Kind::real) && b.is(Kind::real))) return rough;
  // An integer above 2^53 may differ from the float that it rounds to.
  const auto exact = [](const Value& v) { return v.is(Kind::real) ? static_cast<Integer>(v.number()) : v.whole(); };
  return exact(a) <=> exact(b);
}

std::size_t common_prefix(Runtime& runtime, const Sequence& a, const Sequence& b) {
  std::size_t count = 0;
  while (count < a.size() && count < b.size() && equal(runtime, a.at(count), b.at(count))) ++count;
  return count;
}

}  // namespace

bool equal(Runtime& runtime, const Value& a, const Value& b) {
  runtime.step();
  if (a.is_string() && b.is_string()) {
    const std::string_view left = a.bytes();
    const std::string_view right = b.bytes();
    if (left.size() == right.size()) runtime.step(left.size() / 64);
    return left == right;
  }
  if (a.is_number() && b.is_number()) return std::is_eq(order_numbers(a, b));
  if ((a.is_view() && b.is_view()) || (a.is(Kind::function) && b.is(Kind::function)))
    lack("comparing two {}", a.type());
  if (a.kind() != b.kind()) return false;
  if (a.is(Kind::undefined) || a.shares_object(b)) return true;
  if (a.is_indexed()) {
    const auto& left = a.as<Sequence>();
    return left.size() == b.as<Sequence>().size() && common_prefix(runtime, left, b.as<Sequence>()) == left.size();
  }
  if (!a.is(Kind::dict) || a.as<Dict>().entries().size() != b.as<Dict>().entries().size()) return false;
  return std::ranges::all_of(a.as<Dict>().entries(), [&](const auto& entry) {
    const Value* other = b.as<Dict>().find(entry.first);
    return other != nullptr && equal(runtime, entry.second, *other);
  });
}

std::partial_ordering order(Runtime& runtime, const Value& a, const Value& b) {
  runtime.step();
  if (a.is_number() && b.is_number()) return order_numbers(a, b);
  if (a.is_string() && b.is_string()) {
    runtime.scan(std::min(a.bytes().size(), b.bytes().size()));
    return a.bytes() <=> b.bytes();
  }
  if (a.kind() == b.kind() && (a.is(Kind::list) || a.is(Kind::tuple))) {
    const auto& left = a.as<Sequence>();
    const auto& right = b.as<Sequence>();
    const std::size_t same = common_prefix(runtime, left, right);
    if (same == left.size() || same == right.size()) return left.size() <=> right.size();
    return order(runtime, left.at(same), right.at(same));
  }
  if (a.is_view() && b.is_view()) lack("comparing two {}", a.type());
  if (a.is(Kind::undefined) || b.is(Kind::undefined)) (a.is(Kind::undefined) ? a : b).mismatch("a value to compare");
  reject("cannot order {} and {}", a.type(), b.type());
}

std::vector<std::size_t> sorted_places(Runtime& runtime, const Value& keys, bool descending) {
  const auto& items = keys.as<Sequence>();
  const auto before = [&](std::size_t a, std::size_t b) {
    return std::is_lt(order(runtime, items.at(descending ? b : a), items.at(descending ? a : b)));
  };
  // A tree stays within its bounds even if NaN makes the order inconsistent.
  std::multiset<std::size_t, decltype(before)> places(before);
  for (std::size_t place = 0; place < items.size(); ++place) places.insert(place);
  return {places.begin(), places.end()};
}

bool contains(Runtime& runtime, const Value& container, const Value& item) {
  if (container.is_string()) return find_text(runtime, container.bytes(), item.bytes()) != std::string_view::npos;
  if (container.is(Kind::dict)) return container.as<Dict>().find(item) != nullptr;
  if (container.is(Kind::keys)) hash(runtime, item);
  Cursor cursor(runtime, container);
  while (const auto candidate = cursor.next()) {
    if (equal(runtime, *candidate, item)) return true;
  }
  return false;
}

bool is_hashable(Runtime& runtime, const Value& value) {
  if (!value.is(Kind::tuple)) {
    return !value.is(Kind::list) && !value.is(Kind::dict) && !value.is(Kind::keys) && !value.is(Kind::items);
  }
  Cursor cursor(runtime, value);
  while (const auto item = cursor.next()) {
    if (!is_hashable(runtime, *item)) return false;
  }
  return true;
}

std::size_t hash(Runtime& runtime, const Value& value) {
  if (value.is_string()) {
    runtime.scan(value.bytes().size());
    return std::hash<std::string_view>()(value.bytes());
  }
  if (value.is_number()) return std::hash<double>()(value.number());
  auto mixed = static_cast<std::size_t>(value.kind());
  if (value.is(Kind::tuple)) {
    Cursor cursor(runtime, value);
    while (const auto item = cursor.next()) mixed = mixed * 1000003 + hash(runtime, *item);
  } else if (!is_hashable(runtime, value)) {
    reject("a {} cannot be a key", value.type());
  }
  return mixed;
}

}  // namespace waste::jinja
