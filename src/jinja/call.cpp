#include "jinja/call.hpp"

namespace waste::jinja {

std::optional<Value> Call::take(std::string_view parameter) {
  runtime.step(named.size());
  const auto found = std::ranges::find_if(named, [&](const auto& entry) { return entry.first.bytes() == parameter; });
  if (found == named.end()) return std::nullopt;
  Value value = std::move(found->second);
  named.erase(found);
  return value;
}

void Call::bind_into(std::span<const std::string_view> parameters, std::size_t required,
                     std::span<std::optional<Value>> bound) const {
  if (positional.size() > parameters.size()) reject("'{}' takes at most {} arguments", name, parameters.size());
  std::ranges::copy(positional, bound.begin());
  for (const auto& [key, value] : named) {
    const std::size_t at = std::ranges::find(parameters, key.bytes()) - parameters.begin();
    if (at == parameters.size() || !key.truth()) reject("'{}' has no argument '{:.80}'", name, key.bytes());
    if (bound[at]) reject("'{}' is given '{}' twice", name, key.bytes());
    bound[at] = value;
  }
  for (std::size_t at = 0; at < required; ++at) {
    if (!bound[at]) reject("'{}' lacks argument {}", name, at + 1);
  }
}

bool is_among(std::string_view words, std::string_view name) {
  if (name.empty() || name.size() > words.size() || name.find(' ') != std::string_view::npos) return false;
  for (std::size_t at = words.find(name); at != std::string_view::npos; at = words.find(name, at + 1)) {
    if (words[at - 1] == ' ' && words[at + name.size()] == ' ') return true;
  }
  return false;
}

Value make_function(Runtime& runtime, std::string_view name, Builtin run, const Value& self) {
  auto function = std::make_shared<Function>(&runtime);
  function->enclose(self.nesting());
  function->name = name;
  function->run = run;
  function->self = self;
  return {Kind::function, std::move(function)};
}

}  // namespace waste::jinja
