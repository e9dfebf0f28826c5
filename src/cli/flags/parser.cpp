#include "cli/flags/parser.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cctype>
#include <cstdlib>

namespace waste::cli {
namespace {

// WASTE takes each of these with any command, and scripts written for it pass one set to all.
constexpr std::array<std::string_view, 13> waste_valued_flags{"--budget", "--ctx",  "-n",        "--temp", "--top-k",
                                                              "--top-p",  "--seed", "--threads", "--cpus", "--file",
                                                              "--system", "--stop", "--image"};
constexpr std::array<std::string_view, 4> waste_switches{"--raw", "--json", "--learn", "--verify"};

/// Adds, hidden from help, those of WASTE's flags that the command lacks. Returns their names.
std::vector<std::string> add_ignored_flags(Flags& flags) {
  std::vector<std::string> ignored;
  const auto ignore = [&](std::string_view name, const char* value) {
    if (flags.find(name) == nullptr) flags.add(ignored.emplace_back(name), value, "", [](const std::string&) {});
  };
  flags.group("");
  for (const std::string_view name : waste_valued_flags) ignore(name, "VALUE");
  for (const std::string_view name : waste_switches) ignore(name, "");
  return ignored;
}

bool looks_like_flag(std::string_view argument) {
  const std::size_t dashes = argument.find_first_not_of('-');
  return (dashes == 1 || dashes == 2) && std::isalpha(static_cast<unsigned char>(argument[dashes])) != 0;
}

/// CLI11 would take the next flag as the value of one that has none, and names an unknown flag only among other extras.
void check_flag_names(std::string_view command, const std::vector<std::string>& arguments, const Flags& flags) {
  for (std::size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    const std::string& argument = arguments[i];
    if (!looks_like_flag(argument) || argument == "-h" || argument == "--help") continue;
    const std::string name = argument.substr(0, argument[1] == '-' ? argument.find('=') : 2);
    const Flag* flag = flags.find(name);
    if (flag == nullptr) {
      throw UsageError(fmt::format("{0} has no option {1}; see waste-pipe {0} --help", command,
                                   argument.substr(0, argument.find('='))));
    }
    if (flag->value.empty() && argument.starts_with(name + '=')) throw UsageError(name + " takes no value");
    if (flag->value.empty() || argument != name) continue;
    ++i;
    if (i == arguments.size() || looks_like_flag(arguments[i])) {
      throw UsageError(fmt::format("{} needs a value: {}", name, flag->value));
    }
  }
}

void apply_setting(const Setter& set, std::string_view name, const std::string& value) {
  try {
    set(value);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} '{}': {}", name, value, error.what()));
  }
}

void describe_to_cli11(const Flags& flags, CLI::App& app) {
  app.get_formatter()->column_width(32);
  for (const Operand& operand : flags.operands()) {
    app.add_option(operand.name)->description(operand.help)->required(operand.required);
  }
  for (const Flag& flag : flags.all()) {
    const std::string names = flag.short_name.empty() ? flag.name : flag.short_name + "," + flag.name;
    CLI::Option* option = flag.value.empty() ? app.add_flag(names) : app.add_option(names)->type_name(flag.value);
    option->description(flag.help)->group(flag.group)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
}

void apply_results(const CLI::App& app, Flags& flags) {
  for (const Operand& operand : flags.operands()) {
    for (const std::string& value : app.get_option(operand.name)->results()) operand.set(value);
  }
  for (const Flag& flag : flags.all()) {
    for (const std::string& value : app.get_option(flag.name)->results()) {
      apply_setting(flag.set, flag.name, value);
      flags.mark_given(flag.name);
    }
  }
  for (const Variable& variable : flags.variables()) {
    const char* value = std::getenv(variable.name.c_str());
    if (value == nullptr || *value == '\0' || flags.given(variable.flag)) continue;
    apply_setting(variable.set, variable.name, value);
    flags.mark_given(variable.flag);
  }
}

}  // namespace

bool parse_arguments(const CommandEntry& command, const std::vector<std::string>& arguments, Flags& flags,
                     Console& console) {
  const std::vector<std::string> ignored = add_ignored_flags(flags);
  check_flag_names(command.name, arguments, flags);

  CLI::App app(std::string(command.summary), fmt::format("waste-pipe {}", command.name));
  describe_to_cli11(flags, app);
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    console.print(app.help());
    return false;
  } catch (const CLI::ExtrasError&) {
    throw UsageError(fmt::format("{} has no use for the argument '{}'; put quotes round text that has spaces",
                                 command.name, app.remaining().back()));
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see waste-pipe {} --help", error.what(), command.name));
  }

  apply_results(app, flags);
  for (const std::string& name : ignored) {
    if (flags.given(name)) console.note(fmt::format("{} has no use for {}; ignoring it", command.name, name));
  }
  return true;
}

}  // namespace waste::cli
