#include "cli/flags/parser.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <utility>

#include "cli/flags/waste_options.hpp"
#include "support/spelling.hpp"

namespace waste::cli {
namespace {

using Words = std::vector<std::string>;

void parse_with(CLI::App& app, const Words& words) { app.parse(Words(words.rbegin(), words.rend())); }

void describe_to_cli11(const Flags& flags, CLI::App& app) {
  for (const Operand& operand : flags.operands()) {
    CLI::Option* option = app.add_option(operand.name)->required(operand.required);
    if (operand.repeats) option->expected(1, -1)->allow_extra_args();
  }
  for (const Flag& flag : flags.all()) {
    const std::string names = flag.short_name.empty() ? flag.name : flag.short_name + "," + flag.name;
    CLI::Option* option = flag.value.empty() ? app.add_flag(names) : app.add_option(names)->type_name(flag.value);
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
}

bool looks_like_flag(std::string_view word) {
  const std::size_t dashes = word.find_first_not_of('-');
  return (dashes == 1 || dashes == 2) && std::isalpha(static_cast<unsigned char>(word[dashes])) != 0;
}

/// CLI11 lists an unknown flag among the other words that it had no place for.
void refuse_unknown_flag(std::string_view command, const CLI::App& app, const Flags& flags, const Words& arguments) {
  for (const std::string& word : app.remaining()) {
    if (word == "--") return;
    if (!looks_like_flag(word)) continue;
    // Of a word with one dash, CLI11 has taken the letters that it knows.
    const auto typed = std::ranges::find_if(arguments, [&](const std::string& whole) {
      return whole == word || (!word.starts_with("--") && whole.starts_with('-') && whole.ends_with(word.substr(1)));
    });
    std::string name = typed == arguments.end() ? word : *typed;
    name.erase(std::min(name.size(), name.find('=')));
    Words names{"--help"};
    for (const Flag& flag : flags.all()) {
      if (!flag.group.empty()) names.push_back(flag.name);
    }
    const std::string guess = did_you_mean(name, names);
    throw UsageError(fmt::format(
        "{} has no option {}{}", command, name,
        guess.empty() ? fmt::format("; see waste-pipe {} --help, and put -- before text like that", command) : guess));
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

void record_arguments(const CLI::App& app, Flags& flags) {
  for (Operand& operand : flags.operands()) operand.values = app.get_option(operand.name)->results();
  for (Flag& flag : flags.all()) {
    flag.values = app.get_option(flag.name)->results();
    if (!flag.values.empty()) flag.from = Flag::From::command_line;
  }
}

}  // namespace

CommandLine split_command_line(const Words& words) {
  CLI::App app;
  app.set_help_flag();
  const CLI::Option* help = app.add_flag("-h,--help");
  const CLI::Option* version = app.add_flag("-v,-V,--version");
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

bool parse_arguments(std::string_view command, const Words& arguments, Flags& flags, Console& console) {
  add_ignored_waste_flags(command, flags, console);
  CLI::App app;
  describe_to_cli11(flags, app);
  try {
    parse_with(app, arguments);
  } catch (const CLI::ParseError& error) {
    refuse_unknown_flag(command, app, flags, arguments);
    refuse_missing_values(app, flags, arguments);
    if (dynamic_cast<const CLI::CallForHelp*>(&error) != nullptr) return false;
    if (const Flag* last = arguments.empty() ? nullptr : flags.find(arguments.back());
        last != nullptr && dynamic_cast<const CLI::ArgumentMismatch*>(&error) != nullptr) {
      throw UsageError(fmt::format("{} needs a value: {}", arguments.back(), last->value));
    }
    if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr) {
      throw UsageError(fmt::format("{} has no use for the argument '{}'; put quotes round text that has spaces",
                                   command, app.remaining().back()));
    }
    if (dynamic_cast<const CLI::RequiredError*>(&error) != nullptr &&
        std::string_view(error.what()).starts_with("MODEL")) {
      throw UsageError(
          fmt::format("{} needs a MODEL; `waste-pipe list` shows yours, and `waste-pipe models` others", command));
    }
    throw UsageError(fmt::format("{}; see waste-pipe {} --help", error.what(), command));
  }

  refuse_missing_values(app, flags, arguments);
  record_arguments(app, flags);
  return true;
}

}  // namespace waste::cli
