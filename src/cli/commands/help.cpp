#include "cli/commands/help.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace waste::cli {
namespace {

constexpr std::size_t help_columns = 100;
constexpr std::size_t help_indent = 28;

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t at = 0; at < text.size(); at += words.back().size() + 1) {
    words.push_back(text.substr(at, text.find(' ', at) - at));
  }
  return words;
}

std::string help_item(std::string_view name, std::string_view help) {
  std::string text;
  std::string line = fmt::format("  {} ", name);
  const auto end_line = [&] { text.append(std::exchange(line, "")).push_back('\n'); };
  if (line.size() >= help_indent) {
    line.pop_back();
    end_line();
  }
  for (const std::string_view word : words_of(help)) {
    if (line.size() > help_indent && line.size() + 1 + word.size() > help_columns) end_line();
    line.resize(std::max(line.size() + 1, help_indent), ' ');
    line += word;
  }
  end_line();
  return text;
}

std::string help_item(const Flag& flag) {
  return help_item(fmt::format("{}{}{}{}{}", flag.short_name, flag.short_name.empty() ? "" : ", ", flag.name,
                               flag.value.empty() ? "" : " ", flag.value),
                   flag.help);
}

/// Those that shape an answer come before those that shape the machine's work.
std::vector<std::string> groups_of(const Flags& flags) {
  std::vector<std::string> groups{"Generation", "Server", Flags::own_group};
  for (const Flag& flag : flags.all()) {
    if (!flag.group.empty() && std::ranges::count(groups, flag.group) == 0) groups.push_back(flag.group);
  }
  return groups;
}

}  // namespace

std::string overview() {
  std::string text = WASTE_DESCRIPTION ".\n\nUsage: waste-pipe COMMAND [ARGUMENTS] [OPTIONS]\n\nTo begin:\n";
  const std::string first = model_for_examples();
  const auto add_step = [&](const std::string& command, std::string_view effect) {
    text += fmt::format("  waste-pipe {:<42}{}\n", command, effect);
  };
  add_step("models", "which models fit this machine, and how fast");
  add_step(fmt::format("run {} \"Why is the sky blue?\"", first), "download one, and ask it");
  add_step(fmt::format("run {}", first), "chat with it");
  std::string_view section;
  for (const CommandEntry& entry : commands()) {
    if (std::exchange(section, entry.section) != entry.section) text += fmt::format("\n{}:\n", section);
    text += fmt::format("  {:<12}{}\n", entry.name, entry.summary);
  }
  return text + "\nwaste-pipe COMMAND --help gives a command's examples and options.\n";
}

std::string help_for(const CommandEntry& entry, const Flags& flags) {
  std::string text = fmt::format("{}.\n\nUsage: waste-pipe {}", entry.summary, entry.name);
  for (const Operand& operand : flags.operands()) {
    const std::string name = operand.repeats ? operand.name + "..." : operand.name;
    text += operand.required ? fmt::format(" {}", name) : fmt::format(" [{}]", name);
  }
  text += " [OPTIONS]\n";
  for (const Operand& operand : flags.operands()) text += help_item(operand.name, operand.help);
  text += "\nExamples:\n";
  for (const std::string& example : entry.examples) text += fmt::format("  {}\n", example);

  const auto add_section = [&](std::string_view title, const std::string& items) {
    if (!items.empty()) text += fmt::format("\n{}:\n{}", title, items);
  };
  const std::vector<std::string_view> common = words_of(entry.common_flags);
  std::string items;
  for (const std::string_view name : common) {
    const Flag* flag = flags.find(name);
    if (flag != nullptr && !flag->group.empty()) items += help_item(*flag);
  }
  add_section("Common options", items);
  for (const std::string& group : groups_of(flags)) {
    items.clear();
    for (const Flag& flag : flags.all()) {
      if (flag.group == group && std::ranges::count(common, flag.name) == 0) items += help_item(flag);
    }
    if (group == Flags::own_group) items += help_item("-h, --help", "Print this");
    add_section(group, items);
  }
  return text;
}

}  // namespace waste::cli
