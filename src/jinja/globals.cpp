#include "jinja/globals.hpp"

#include "jinja/access.hpp"
#include "jinja/formatting.hpp"
#include "jinja/iteration.hpp"
#include "jinja/printing.hpp"

namespace waste::jinja {
namespace {

Value range_function(const Value& /*self*/, Call& call) {
  constexpr std::size_t most_in_sandbox = 100'000;
  const auto [first, second, step] = call.bind({"", "", ""}, 1);
  if (step && step->whole() == 0) reject("a range's step cannot be 0");
  const Value result = make_sequence(call.runtime, Kind::range);
  Sequence::Range& range = result.as<Sequence>().range;
  range = make_range(second ? first->whole() : 0, second.value_or(*first).whole(), step ? step->whole() : 1);
  if (range.count > most_in_sandbox) Runtime::stop("makes a range of", most_in_sandbox, "items");
  for (const Value& bound : call.positional) range.origin = either(range.origin, bound.origin());
  return result.from(range.origin);
}

Value namespace_function(const Value& self, Call& call) {
  const Value given = dict_function(self, call);
  Value space(Kind::space, call.runtime.make_lasting<Dict>());
  for (const auto& [name, value] : given.as<Dict>().entries()) set_in_namespace(space, name, value);
  return space;
}

Value raise_function(const Value& /*self*/, Call& call) {
  reject("{:.500}", to_string(call.runtime, call.only("message")).bytes());
}

Value time_function(const Value& /*self*/, Call& call) {
  return format_time(call.runtime, call.only("format"), call.runtime.now());
}

constexpr NamedBuiltin global_functions[] = {{"dict", dict_function},
                                             {"namespace", namespace_function},
                                             {"raise_exception", raise_function},
                                             {"range", range_function},
                                             {"strftime_now", time_function}};

}  // namespace

Value global(Runtime& runtime, std::string_view name) {
  const Builtin run = find_builtin(global_functions, name);
  return run != nullptr || is_among(" cycler joiner lipsum ", name) ? make_function(runtime, name, run) : Value();
}

Value dict_function(const Value& /*self*/, Call& call) {
  if (call.positional.size() > 1) reject("'{}' takes at most one argument by position", call.name);
  Value result = make_dict(call.runtime);
  auto& dict = result.as<Dict>();
  for (const Value& source : call.positional) {
    if (source.is(Kind::undefined)) source.mismatch("a mapping");
    Cursor pairs(call.runtime, source.is(Kind::dict) ? view_of(call.runtime, source, Kind::items) : source);
    while (const auto item = pairs.next()) {
      const Value pair = collect(call.runtime, *item);
      if (pair.as<Sequence>().size() != 2) reject("'{}' takes pairs of a key and a value", call.name);
      dict.set(pair.as<Sequence>().at(0), pair.as<Sequence>().at(1));
    }
    result = result.from(source.origin());
  }
  for (const auto& [name, value] : call.named) dict.set(name, value);
  return result;
}

void set_in_namespace(const Value& space, const Value& name, Value value) {
  if (!space.is(Kind::space)) space.mismatch("a namespace to assign to");
  if (name.is_string() && name.bytes().starts_with('_')) reject("a name in a namespace cannot start with '_'");
  space.as<Dict>().set(name, std::move(value));
}

}  // namespace waste::jinja
