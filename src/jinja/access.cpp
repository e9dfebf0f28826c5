#include "jinja/access.hpp"

#include <algorithm>
#include <limits>

#include "jinja/comparison.hpp"
#include "jinja/iteration.hpp"
#include "jinja/methods.hpp"
#include "jinja/operators.hpp"
#include "jinja/strings.hpp"

namespace waste::jinja {
namespace {

Value substring(Runtime& runtime, const Value& string, std::size_t first, std::size_t count) {
  const std::size_t begin = string_offset(runtime, string, first);
  const std::size_t end = string_offset(runtime, string, first + count);
  return make_string(runtime, string.text().substr(begin, end - begin), string.kind());
}

std::optional<Value> find_item(Runtime& runtime, const Value& object, const Value& key) {
  if (object.is(Kind::dict)) {
    const Value* found = is_hashable(runtime, key) ? object.as<Dict>().find(key) : nullptr;
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
  if (!key.is_integral() || !(object.is_string() || object.is_indexed())) return std::nullopt;
  const Integer size = length_of(runtime, object);
  const Integer index = key.whole() < 0 ? key.whole() + size : key.whole();
  if (index < 0 || index >= size) return std::nullopt;
  const auto at = static_cast<std::size_t>(index);
  return object.is_string() ? substring(runtime, object, at, 1) : object.as<Sequence>().at(at);
}

}  // namespace

Value get_attribute(Runtime& runtime, const Value& object, const Value& name) {
  if (object.is(Kind::undefined)) object.mismatch("something with attributes");
  auto found = find_attribute(runtime, object, name);
  if (!found) found = find_item(runtime, object, name);
  return found ? std::move(*found) : Value::missing(name);
}

Value get_item(Runtime& runtime, const Value& object, const Value& key) {
  if (object.is(Kind::undefined)) object.mismatch("something with items");
  auto found = find_item(runtime, object, key);
  if (!found && key.is_string()) found = find_attribute(runtime, object, key);
  return found ? std::move(*found) : Value::missing(key);
}

Value get_slice(Runtime& runtime, const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!object.is_string() && !object.is_indexed()) object.mismatch("a string or a list to slice");
  const Integer size = length_of(runtime, object);
  const Integer stride = step.is(Kind::none) ? 1 : step.whole();
  if (stride == 0) reject("a slice's step cannot be 0");
  const Integer lowest = stride > 0 ? 0 : -1;
  const Integer highest = size + lowest;
  const auto bound = [&](const Value& given, Integer otherwise) {
    if (given.is(Kind::none)) return otherwise;
    return std::clamp(given.whole() < 0 ? given.whole() + size : given.whole(), lowest, highest);
  };
  const Sequence::Range picked =
      make_range(bound(start, stride > 0 ? lowest : highest), bound(stop, stride > 0 ? highest : lowest), stride);
  if (object.is_string() && stride == 1) {
    return substring(runtime, object, static_cast<std::size_t>(picked.start), picked.count);
  }
  const Value result = make_sequence(runtime, object.is_string() ? Kind::list : object.kind());
  auto& chosen = result.as<Sequence>();
  if (object.is(Kind::range)) {
    const Sequence::Range& whole = object.as<Sequence>().range;
    const auto steps = [&](Integer count) {
      return operate(runtime, Operator::multiply, Value::integer(whole.step), Value::integer(count)).whole();
    };
    chosen.range = make_range(whole.start + steps(picked.start), whole.start + steps(picked.stop), steps(stride));
    chosen.range.origin = whole.origin;
    return result.from(object.origin());
  }
  const Value all = collect(runtime, object);
  for (std::size_t index = 0; index < picked.count; ++index) {
    chosen.push(all.as<Sequence>().at(static_cast<std::size_t>(picked.start + stride * static_cast<Integer>(index))));
  }
  if (!object.is_string()) return result.from(object.origin());
  StringBuilder out(runtime);
  for (std::size_t index = 0; index < chosen.size(); ++index) out.append(chosen.at(index).text());
  return out.finish(object.kind());
}

Sequence::Range make_range(Integer start, Integer stop, Integer step) {
  const Integer count = (stop - start + step + (step > 0 ? -1 : 1)) / step;
  const Integer most = std::numeric_limits<std::size_t>::max();
  return {start, stop, step, static_cast<std::size_t>(std::clamp<Integer>(count, 0, most))};
}

}  // namespace waste::jinja
