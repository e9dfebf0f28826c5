#include "cli/flags/dashes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

namespace waste::cli {
namespace {

enum class Dash {
  itself,
  text,  ///< standard input, which its reader opens for itself
  file,  ///< standard input
  refused,
};

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

Dash dash_for(const Flag& flag) {
  if (flag.role == Flag::Role::output) return Dash::itself;
  if (is_one_of(flag.name, {"--file", "--perplexity"})) return Dash::text;
  if (is_one_of(flag.value, {"DIR", "SOURCE"}) || flag.name == "--usage") return Dash::refused;
  return flag.value == "FILE" ? Dash::file : Dash::itself;
}

Dash dash_for(const Operand& operand) {
  if (is_one_of(operand.name, {"PROMPT", "TEXT", "IDS"})) return Dash::text;
  if (is_one_of(operand.name, {"REQUEST", "CONFIG"})) return Dash::file;
  return is_one_of(operand.name, {"SOURCE", "OUT"}) ? Dash::refused : Dash::itself;
}

}  // namespace

void interpret_dashes(Flags& flags) {
  std::string reader;
  bool is_taken = false;
  const auto interpret = [&](const std::string& name, Dash dash, std::vector<std::string>& values) {
    for (std::string& value : values) {
      if (value != "-" || dash == Dash::itself) continue;
      if (dash == Dash::refused) {
        throw UsageError(fmt::format("{} cannot be standard input or output; write ./- if - is its name", name));
      }
      if (!reader.empty()) throw UsageError(fmt::format("{} and {} cannot both be standard input", reader, name));
      reader = name;
      is_taken = dash == Dash::file;
      if (is_taken) value = "/dev/stdin";
    }
  };
  for (Operand& operand : flags.operands()) interpret(operand.name, dash_for(operand), operand.values);
  for (Flag& flag : flags.all()) interpret(flag.name, dash_for(flag), flag.values);

  if (Flag* no_text = flags.find("--no-stdin"); no_text != nullptr && is_taken) {
    no_text->from = Flag::From::command_line;
    no_text->values = {"true"};
  }
}

}  // namespace waste::cli
