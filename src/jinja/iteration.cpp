#include "jinja/iteration.hpp"

#include "jinja/characters.hpp"
#include "jinja/strings.hpp"

namespace waste::jinja {

Cursor::Cursor(Runtime& runtime, Value source) : runtime_(runtime), source_(std::move(source)) {
  if (source_.is(Kind::loop)) lack("iterating over 'loop'");
  if (!source_.is_iterable()) source_.mismatch("something to iterate over");
}

std::optional<Value> Cursor::next() {
  runtime_.step();
  if (source_.is(Kind::undefined)) return std::nullopt;
  if (source_.is_string()) {
    const TextView rest = source_.text().substr(at_);
    if (rest.empty()) return std::nullopt;
    const std::size_t bytes = character_at(rest.bytes, 0).bytes;
    at_ += bytes;
    return make_string(runtime_, rest.substr(0, bytes));
  }
  if (source_.is(Kind::dict)) {
    const auto& entries = source_.as<Dict>().entries();
    return at_ < entries.size() ? std::optional(entries[at_++].first) : std::nullopt;
  }
  auto& items = source_.as<Sequence>();
  std::size_t& at = source_.is(Kind::iterator) ? items.read : at_;
  return at < items.size() ? std::optional(items.at(at++)) : std::nullopt;
}

Value collect(Runtime& runtime, const Value& source) {
  return source.is_indexed() || source.is_view() ? source : collect_as(runtime, source, Kind::list);
}

Value collect_as(Runtime& runtime, const Value& source, Kind kind) {
  const Value sequence = make_sequence(runtime, kind);
  Cursor cursor(runtime, source);
  while (auto item = cursor.next()) sequence.as<Sequence>().push(std::move(*item));
  return sequence.from(source.origin());
}

std::size_t length_of(Runtime& runtime, const Value& value) {
  if (value.is_string()) return string_length(runtime, value);
  if (value.is_indexed() || value.is_view()) return value.as<Sequence>().size();
  if (value.is(Kind::dict)) return value.as<Dict>().entries().size();
  if (value.is(Kind::loop)) {
    auto& loop = value.as<Loop>();
    loop.reaches(static_cast<std::size_t>(-1));
    return loop.items.as<Sequence>().size();
  }
  if (!value.is(Kind::undefined)) value.mismatch("something with a length");
  return 0;
}

Value view_of(Runtime& runtime, const Value& dict, Kind kind) {
  if (!dict.is(Kind::dict)) dict.mismatch("a mapping");
  const Value view = make_sequence(runtime, kind);
  for (const auto& [key, value] : dict.as<Dict>().entries()) {
    view.as<Sequence>().push(kind == Kind::keys ? key
                             : kind == Kind::values
                                 ? value
                                 : make_sequence(runtime, Kind::tuple, {key, value}).from(dict.origin()));
  }
  return view.from(dict.origin());
}

bool Loop::reaches(std::size_t wanted) {
  auto& known = items.as<Sequence>();
  while (read && known.size() <= wanted) {
    auto next = read();
    if (!next) break;
    known.push(std::move(*next));
  }
  return wanted < known.size();
}

}  // namespace waste::jinja
