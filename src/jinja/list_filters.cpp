// The filters that work on the items of a list, or of whatever else can be iterated over.

#include "jinja/access.hpp"
#include "jinja/comparison.hpp"
#include "jinja/filters.hpp"
#include "jinja/iteration.hpp"
#include "jinja/operators.hpp"
#include "jinja/printing.hpp"
#include "jinja/strings.hpp"
#include "jinja/tests.hpp"

namespace waste::jinja {
namespace {

/// Picks the part of an item that a filter's `attribute` names, such as "function.name" or 0.
class Picker {
 public:
  Picker(Runtime& runtime, const std::optional<Value>& attribute, bool ignore_case = false)
      : runtime_(runtime), ignore_case_(ignore_case) {
    if (!is_given(attribute)) return;
    if (!attribute->is_string()) {
      path_.push_back(*attribute);
      return;
    }
    Cursor parts(runtime, split(runtime, *attribute, Value::constant("."), -1, Ends::left));
    while (const auto part = parts.next()) {
      const bool digits = part->truth() && part->bytes().find_first_not_of("0123456789") == std::string_view::npos;
      path_.push_back(digits ? Value::integer(*parse_integer(part->bytes(), 10)) : *part);
    }
  }

  Value operator()(Value item, const std::optional<Value>& otherwise = {}) const {
    for (const Value& key : path_) {
      runtime_.step();
      item = get_item(runtime_, item, key);
      if (item.is(Kind::undefined) && is_given(otherwise)) item = *otherwise;
    }
    return ignore_case_ && item.is_string() ? recase(runtime_, item, Casing::lower) : item;
  }

 private:
  Runtime& runtime_;
  bool ignore_case_;
  std::vector<Value> path_;
};

/// The filter or test that the first argument names, to be called with the other arguments.
class Delegate {
 public:
  Delegate(const Call& call, std::size_t first, Builtin (*find)(std::string_view), std::string_view what)
      : call_(call), name_(call.positional[first].bytes()), run_(find(name_)) {
    // Nothing else would bound the depth of map('map', 'map', ...).
    if (call.positional.size() > max_nesting) lack("'{}' with over {} arguments", call.name, max_nesting);
    if (run_ == nullptr) lack("the {} '{:.80}'", what, name_);
    call_.name = name_;
    call_.positional.erase(call_.positional.begin(), call_.positional.begin() + static_cast<std::ptrdiff_t>(first) + 1);
  }

  Value operator()(const Value& item) const {
    Call call = call_;
    call.runtime.step(call.positional.size() + call.named.size());
    return run_(item, call);
  }

 private:
  Call call_;
  std::string name_;
  Builtin run_;
};

/// An iterator over what `convert` makes of each item, less those of which it makes nothing.
template <class Convert>
Value generate(Runtime& runtime, const Value& source, const Convert& convert) {
  const Value result = make_sequence(runtime, Kind::iterator);
  Cursor cursor(runtime, source);
  while (const auto item = cursor.next()) {
    if (std::optional<Value> made = convert(*item)) result.as<Sequence>().push(std::move(*made));
  }
  return result.from(source.origin());
}

Value length_filter(const Value& self, Call& call) {
  call.bind_nothing();
  return Value::integer(length_of(call.runtime, self));
}

Value list_filter(const Value& self, Call& call) {
  call.bind_nothing();
  return self.is(Kind::list) ? self : collect_as(call.runtime, self, Kind::list);
}

Value items_filter(const Value& self, Call& call) {
  call.bind_nothing();
  return self.is(Kind::undefined) ? make_sequence(call.runtime, Kind::iterator)
                                  : view_of(call.runtime, self, Kind::iterator);
}

Value first_filter(const Value& self, Call& call) {
  call.bind_nothing();
  return Cursor(call.runtime, self).next().value_or(Value());
}

Value last_filter(const Value& self, Call& call) {
  call.bind_nothing();
  if (self.is(Kind::iterator)) self.mismatch("a list for 'last'");
  return get_item(call.runtime, self.is_string() ? self : collect(call.runtime, self).retyped(Kind::list),
                  Value::integer(-1));
}

Value reverse_filter(const Value& self, Call& call) {
  const Value forward = self.is_string() ? self : list_filter(self, call);
  const Value backward = get_slice(call.runtime, forward, Value::none(), Value::none(), Value::integer(-1));
  return self.is_string() || self.is(Kind::iterator) ? backward : backward.retyped(Kind::iterator);
}

Value join_filter(const Value& self, Call& call) {
  const auto [given, attribute] = call.bind({"d", "attribute"});
  const Value separator = to_string(call.runtime, given.value_or(Value()));
  const Picker pick(call.runtime, attribute);
  StringBuilder out(call.runtime);
  Cursor cursor(call.runtime, self);
  for (bool first = true; const auto item = cursor.next(); first = false) {
    if (!first) out.append(separator.text());
    write_text(call.runtime, pick(*item), out);
  }
  return out.finish();
}

Value map_filter(const Value& self, Call& call) {
  if (!self.truth()) return make_sequence(call.runtime, Kind::iterator);
  if (!call.positional.empty()) return generate(call.runtime, self, Delegate(call, 0, find_filter, "filter"));
  const auto arguments = call.bind({"attribute", "default"}, 1);
  const Picker pick(call.runtime, arguments[0]);
  return generate(call.runtime, self, [&](const Value& item) { return pick(item, arguments[1]); });
}

template <bool keep, bool by_attribute>
Value select_filter(const Value& self, Call& call) {
  if (!self.truth()) return make_sequence(call.runtime, Kind::iterator);
  if (by_attribute && call.positional.empty()) reject("'{}' takes the name of an attribute", call.name);
  const Picker pick(call.runtime, by_attribute ? std::optional(call.positional[0]) : std::nullopt);
  const std::size_t first = by_attribute ? 1 : 0;
  std::optional<Delegate> test;
  if (call.positional.size() > first) test.emplace(call, first, find_test, "test");
  return generate(call.runtime, self, [&](const Value& item) {
    return (test ? (*test)(pick(item)) : pick(item)).truth() == keep ? std::optional(item) : std::nullopt;
  });
}

Value unique_filter(const Value& self, Call& call) {
  const auto [case_sensitive, attribute] = call.bind({"case_sensitive", "attribute"});
  const Picker pick(call.runtime, attribute, !is_true(case_sensitive));
  Dict seen(&call.runtime);
  return generate(call.runtime, self, [&](const Value& item) {
    const std::size_t before = seen.entries().size();
    seen.set(pick(item), {});
    return seen.entries().size() > before ? std::optional(item) : std::nullopt;
  });
}

template <class Key>
Value sorted_by(Runtime& runtime, const Value& source, const std::optional<Value>& reverse, const Key& key) {
  const bool descending = reverse && reverse->whole() != 0;
  const Value all = collect(runtime, source);
  const Value result = make_sequence(runtime, Kind::list);
  for (const std::size_t place : sorted_places(runtime, generate(runtime, all, key), descending)) {
    result.as<Sequence>().push(all.as<Sequence>().at(place));
  }
  return result.from(source.origin());
}

Value sort_filter(const Value& self, Call& call) {
  const auto [reverse, case_sensitive, attribute] = call.bind({"reverse", "case_sensitive", "attribute"});
  std::vector<Picker> picks;
  if (attribute && attribute->is_string()) {
    Cursor names(call.runtime, split(call.runtime, *attribute, Value::constant(","), -1, Ends::left));
    while (const auto name = names.next()) picks.emplace_back(call.runtime, name, !is_true(case_sensitive));
  } else {
    picks.emplace_back(call.runtime, attribute, !is_true(case_sensitive));
  }
  return sorted_by(call.runtime, self, reverse, [&](const Value& item) {
    Value key = make_sequence(call.runtime, Kind::list);
    for (const Picker& pick : picks) key.as<Sequence>().push(pick(item));
    return key;
  });
}

Value dictsort_filter(const Value& self, Call& call) {
  const auto [case_sensitive, by, reverse] = call.bind({"case_sensitive", "by", "reverse"});
  const std::string_view part = by ? by->bytes() : "key";
  if (part != "key" && part != "value") reject("'dictsort' sorts by key or by value");
  const Picker pick(call.runtime, Value::integer(part == "key" ? 0 : 1), !is_true(case_sensitive));
  return sorted_by(call.runtime, view_of(call.runtime, self, Kind::items), reverse, pick);
}

template <Operator beats>
Value extreme_filter(const Value& self, Call& call) {
  const auto [case_sensitive, attribute] = call.bind({"case_sensitive", "attribute"});
  const Picker pick(call.runtime, attribute, !is_true(case_sensitive));
  Value best;
  std::optional<Value> best_key;
  Cursor cursor(call.runtime, self);
  while (const auto item = cursor.next()) {
    const Value key = pick(*item);
    if (best_key && !operate(call.runtime, beats, key, *best_key).truth()) continue;
    best = *item;
    best_key = key;
  }
  return best;
}

Value sum_filter(const Value& self, Call& call) {
  const auto [attribute, start] = call.bind({"attribute", "start"});
  const Picker pick(call.runtime, attribute);
  Value total = start.value_or(Value::integer(0));
  if (total.is_string()) reject("'sum' cannot add strings; use 'join'");
  Cursor cursor(call.runtime, self);
  while (const auto item = cursor.next()) total = operate(call.runtime, Operator::add, total, pick(*item));
  return total;
}

constexpr NamedBuiltin list_filters[] = {
    {"count", length_filter},
    {"dictsort", dictsort_filter},
    {"first", first_filter},
    {"items", items_filter},
    {"join", join_filter},
    {"last", last_filter},
    {"length", length_filter},
    {"list", list_filter},
    {"map", map_filter},
    {"max", extreme_filter<Operator::greater>},
    {"min", extreme_filter<Operator::less>},
    {"reject", select_filter<false, false>},
    {"rejectattr", select_filter<false, true>},
    {"reverse", reverse_filter},
    {"select", select_filter<true, false>},
    {"selectattr", select_filter<true, true>},
    {"sort", sort_filter},
    {"sum", sum_filter},
    {"unique", unique_filter},
};

}  // namespace

Builtin find_list_filter(std::string_view name) { return find_builtin(list_filters, name); }

}  // namespace waste::jinja
