#include "cli/flags/setters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <utility>

#include "cli/flags/file_clashes.hpp"

namespace waste::cli {
namespace {

void call_setter(const Setter& set, std::string_view name, const std::string& value) {
  constexpr std::size_t longest_quoted = 200;
  try {
    set(value);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} '{}': {}", name, value.substr(0, longest_quoted), error.what()));
  }
}

/// A file's name is any bytes, and an ignored flag's value may be one.
bool takes_text(const Flag& flag) { return !flag.takes_path() && flag.value != "SOURCE" && flag.value != "VALUE"; }

void set_flag(const Flag& flag, Console& console) {
  const std::string name =
      flag.from == Flag::From::settings ? fmt::format("{}: {}", flag.place, flag.name.substr(2)) : flag.name;
  for (const std::string& value : flag.values) {
    if (takes_text(flag)) require_utf8_argument(name, value);
    call_setter(flag.set, name, flag.value.empty() ? "" : value);
  }
  if (flag.role == Flag::Role::input && !flag.is_repeatable() &&
      std::ranges::adjacent_find(flag.values, std::not_equal_to()) != flag.values.end()) {
    console.warn(fmt::format("{} is given more than once, and only the last is used", flag.name));
  }
}

std::vector<NamedFile> named_files(const Flags& flags) {
  std::vector<NamedFile> files;
  for (const Flag& flag : flags.all()) {
    if (flag.value != "FILE") continue;
    for (const std::string& value : flag.values) files.push_back({flag.name, value, flag.role == Flag::Role::output});
  }
  return files;
}

}  // namespace

void record_variables(Flags& flags) {
  for (const Variable& variable : flags.variables()) {
    const char* value = std::getenv(variable.name.c_str());
    Flag* flag = flags.find(variable.flag);
    if (value == nullptr || *value == '\0' || flag == nullptr || flag->from != Flag::From::nowhere) continue;
    flag->from = Flag::From::variable;
    flag->values = {value};
    flag->place = variable.name;
  }
}

void call_setters(const Flags& flags, Console& console) {
  for (const Operand& operand : flags.operands()) {
    for (const std::string& value : operand.values) operand.set(value);
  }
  for (const Flag::From from : {Flag::From::settings, Flag::From::command_line}) {
    for (const Flag& flag : flags.all()) {
      if (flag.from == from) set_flag(flag, console);
    }
  }
  require_separate_outputs(named_files(flags));
  for (const Variable& variable : flags.variables()) {
    const Flag* flag = flags.find(variable.flag);
    if (flag == nullptr || flag->from != Flag::From::variable || flag->place != variable.name) continue;
    call_setter(variable.set, variable.name, flag->values.front());
  }
}

}  // namespace waste::cli
