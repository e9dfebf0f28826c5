#include "cli/flags/parser.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <functional>
#include <utility>

#include "cli/flags/file_clashes.hpp"
#include "cli/flags/waste_options.hpp"

namespace waste::cli {
namespace {

using Words = std::vector<std::string>;

void parse_with(CLI::App& app, const Words& words) { app.parse(Words(words.rbegin(), words.rend())); }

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

bool looks_like_flag(std::string_view word) {
  const std::size_t dashes = word.find_first_not_of('-');
  return (dashes == 1 || dashes == 2) && std::isalpha(static_cast<unsigned char>(word[dashes])) != 0;
}

/// CLI11 lists an unknown flag among the other words that it had no place for.
void refuse_unknown_flag(std::string_view command, const CLI::App& app) {
  for (const std::string& word : app.remaining()) {
    if (word == "--") return;
    if (!looks_like_flag(word)) continue;
    throw UsageError(fmt::format("{0} has no option {1}; see waste-pipe {0} --help, and put -- before text like that",
                                 command, word.substr(0, word.find('='))));
  }
}

/// CLI11 gives a flag that lacks its value the next word, whatever that is.
void refuse_missing_values(const CLI::App& app, const Flags& flags, const Words& arguments) {
  const auto was_typed = [&](const std::string& word) { return std::ranges::count(arguments, word) > 0; };
  for (const Flag& flag : flags.all()) {
    for (const std::string& value : app.get_option(flag.name)->results()) {
      if (flag.value.empty()) {
        if (value != "true") throw UsageError(flag.name + " takes no value");
      } else if (was_typed(flag.name + '=') || (looks_like_flag(value) && !was_typed(flag.name + '=' + value))) {
        throw UsageError(
            fmt::format("{0} needs a value: {1}; write one that begins with a dash as {0}=-x", flag.name, flag.value));
      }
    }
  }
}

void apply_setting(const Setter& set, std::string_view name, const std::string& value) {
  constexpr std::size_t longest_quoted = 200;
  try {
    set(value);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} '{}': {}", name, value.substr(0, longest_quoted), error.what()));
  }
}

/// A file's name is any bytes, and an ignored flag's value may be one.
bool takes_text(const Flag& flag) {
  return flag.value != "FILE" && flag.value != "DIR" && flag.value != "SOURCE" && flag.value != "VALUE";
}

void apply_flags(const CLI::App& app, Flags& flags, Console& console) {
  std::vector<NamedFile> files;
  for (const Flag& flag : flags.all()) {
    const Words& values = app.get_option(flag.name)->results();
    for (const std::string& value : values) {
      if (takes_text(flag)) require_utf8_argument(flag.name, value);
      if (flag.value == "FILE") files.push_back({flag.name, value, flag.role == Flag::Role::output});
      apply_setting(flag.set, flag.name, flag.value.empty() ? "" : value);
      flags.mark_given(flag.name);
    }
    if (flag.role == Flag::Role::input && std::ranges::adjacent_find(values, std::not_equal_to()) != values.end()) {
      console.warn(fmt::format("{} is given more than once, and only the last is used", flag.name));
    }
  }
  require_separate_outputs(std::move(files));
}

void apply_variables(Flags& flags) {
  for (const Variable& variable : flags.variables()) {
    const char* value = std::getenv(variable.name.c_str());
    if (value == nullptr || *value == '\0' || flags.given(variable.flag)) continue;
    apply_setting(variable.set, variable.name, value);
    flags.mark_given(variable.flag);
  }
}

}  // namespace

CommandLine split_command_line(const Words& words) {
  CLI::App app;
  app.set_help_flag();
  const CLI::Option* help = app.add_flag("-h,--help");
  const CLI::Option* version = app.add_flag("--version");
  app.prefix_command();
  parse_with(app, words);

  CommandLine line{.arguments = app.remaining(), .wants_help = help->count() > 0};
  const auto take_word = [&] {
    line.command = line.arguments.empty() ? "" : line.arguments.front();
    if (!line.arguments.empty()) line.arguments.erase(line.arguments.begin());
  };
  if (version->count() > 0) line.arguments.insert(line.arguments.begin(), "version");
  take_word();
  if (line.command == "help") {
    line.wants_help = true;
    take_word();
  }
  return line;
}

bool parse_arguments(std::string_view command, std::string_view summary, const Words& arguments, Flags& flags,
                     Console& console) {
  add_ignored_waste_flags(command, flags, console);
  CLI::App app(std::string(summary), fmt::format("waste-pipe {}", command));
  describe_to_cli11(flags, app);
  try {
    parse_with(app, arguments);
  } catch (const CLI::ParseError& error) {
    refuse_unknown_flag(command, app);
    refuse_missing_values(app, flags, arguments);
    if (dynamic_cast<const CLI::CallForHelp*>(&error) != nullptr) {
      console.print(app.help());
      return false;
    }
    if (const Flag* last = arguments.empty() ? nullptr : flags.find(arguments.back());
        last != nullptr && dynamic_cast<const CLI::ArgumentMismatch*>(&error) != nullptr) {
      throw UsageError(fmt::format("{} needs a value: {}", arguments.back(), last->value));
    }
    if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr) {
      throw UsageError(fmt::format("{} has no use for the argument '{}'; put quotes round text that has spaces",
                                   command, app.remaining().back()));
    }
    throw UsageError(fmt::format("{}; see waste-pipe {} --help", error.what(), command));
  }

  refuse_missing_values(app, flags, arguments);
  for (const Operand& operand : flags.operands()) {
    for (const std::string& value : app.get_option(operand.name)->results()) operand.set(value);
  }
  apply_flags(app, flags, console);
  apply_variables(flags);
  return true;
}

}  // namespace waste::cli
