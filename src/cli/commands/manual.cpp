// The man page and the shells' completions, made from the commands' own tables of flags.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "cli/commands/command.hpp"

namespace waste::cli {
namespace {

struct Declared {
  CommandEntry entry;
  Flags flags;  ///< for reading only: the command that its setters point into is gone
};

std::vector<Declared> declare_commands(Console& console) {
  std::vector<Declared> all;
  for (const CommandEntry& entry : commands()) {
    all.push_back({entry, {}});
    declare_all(entry, *entry.make(), all.back().flags, console);
  }
  return all;
}

std::string escaped(std::string_view text, const std::map<char, std::string_view>& replacements) {
  std::string result;
  for (const char c : text) {
    const auto found = replacements.find(c);
    result += found == replacements.end() ? std::string_view(&c, 1) : found->second;
  }
  return result;
}

/// Separated by spaces. Empty unless the value is one of a few words.
std::string choices(const Flag& flag) {
  return flag.value.find('|') == std::string::npos ? "" : escaped(flag.value, {{'|', " "}});
}

std::vector<std::string> spellings(const Flag& flag) {
  if (flag.short_name.empty()) return {flag.name};
  return {flag.short_name, flag.name};
}

std::string roff(std::string_view text) { return "\\&" + escaped(text, {{'\\', "\\e"}, {'-', "\\-"}}); }

std::string man_item(std::string_view name, std::string_view value, std::string_view help) {
  return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(name), roff(value), roff(help));
}

std::string man_page(const std::vector<Declared>& all) {
  std::string page = fmt::format(
      ".TH WASTE\\-PIPE 1 \"\" \"waste\\-pipe {}\"\n.SH NAME\nwaste\\-pipe \\- {}\n"
      ".SH SYNOPSIS\n.B waste\\-pipe\n.I COMMAND\n[\\fIARGUMENTS\\fR] [\\fIOPTIONS\\fR]\n"
      ".SH DESCRIPTION\nResults go to standard output; notes, progress and statistics to standard error.\n"
      "A SIZE is bytes, or a number with K, M, G or T, which are powers of 1024.\n.SH COMMANDS\n",
      version(), roff(WASTE_DESCRIPTION));
  std::map<std::string, std::string> variables;
  for (const auto& [entry, flags] : all) {
    page += fmt::format(".SS {}", entry.name);
    for (const Operand& operand : flags.operands()) {
      page += operand.required ? " " + operand.name : " [" + operand.name + "]";
    }
    page += fmt::format("\n{}.\n", roff(entry.summary));
    for (const Operand& operand : flags.operands()) page += man_item(operand.name, "", operand.help);
    for (const Flag& flag : flags.all()) {
      page += man_item(fmt::format("{}", fmt::join(spellings(flag), ", ")), flag.value, flag.help);
    }
    for (const std::string& example : entry.examples) page += fmt::format(".PP\n.nf\n{}\n.fi\n", roff(example));
    for (const Variable& variable : flags.variables()) variables[variable.name] = variable.help;
  }
  page += ".SH ENVIRONMENT\nEach applies where its option is absent.\n";
  for (const auto& [name, help] : variables) page += man_item(name, "", help);
  page += ".SH FILES\n";
  page += man_item("~/.config/waste-pipe/settings.toml", "", "Defaults for the options, overall and for each model");
  page += man_item("~/.cache/waste-pipe/models", "", "The store");
  return page + ".SH EXIT STATUS\n0 on success, 1 on failure, 2 on wrong usage.\n";
}

// Bash completes file names wherever this offers nothing.
std::string bash_completion(const std::vector<Declared>& all) {
  std::vector<std::string_view> names;
  std::string values;
  std::string options;
  for (const auto& [entry, flags] : all) {
    names.push_back(entry.name);
    std::string words = "--help";
    for (const Flag& flag : flags.all()) {
      words += " " + flag.name;
      if (choices(flag).empty()) continue;
      values += fmt::format("    '{} {} '*) words='{}' ;;\n", entry.name, flag.name, choices(flag));
    }
    options += fmt::format("    '{} '*' -'*) words='{}' ;;\n", entry.name, words);
  }
  return fmt::format(
      "_waste_pipe() {{\n  local words=\n  case \"${{COMP_WORDS[1]}} $3 $2\" in\n{}{}  esac\n"
      "  if ((COMP_CWORD == 1)); then words='{}'; fi\n  COMPREPLY=($(compgen -W \"$words\" -- \"$2\"))\n}}\n"
      "complete -o default -F _waste_pipe waste-pipe\n",
      values, options, fmt::join(names, " "));
}

std::string zsh_text(std::string_view text) {
  return escaped(text, {{'\'', "'\\''"}, {'[', "\\["}, {']', "\\]"}, {':', "\\:"}});
}

std::string zsh_value(const Flag& flag) {
  if (flag.value.empty()) return "";
  if (!choices(flag).empty()) return fmt::format(":value:({})", choices(flag));
  return fmt::format(":{}:{}", zsh_text(flag.value), flag.takes_path() ? "_files" : " ");
}

std::string zsh_completion(const std::vector<Declared>& all) {
  std::string names;
  std::string cases;
  for (const auto& [entry, flags] : all) {
    names += fmt::format("    '{}:{}'\n", entry.name, zsh_text(entry.summary));
    cases += fmt::format("  {}) _arguments \\\n", entry.name);
    for (const Flag& flag : flags.all()) {
      for (const std::string& name : spellings(flag)) {
        cases += fmt::format("    '*{}[{}]{}' \\\n", name, zsh_text(flag.help), zsh_value(flag));
      }
    }
    cases += "    '*:file:_files' ;;\n";
  }
  return fmt::format(
      "#compdef waste-pipe\nif ((CURRENT == 2)); then\n  local -a subcommands=(\n{}  )\n"
      "  _describe command subcommands\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n{}esac\n",
      names, cases);
}

std::string fish_text(std::string_view text) { return escaped(text, {{'\'', "\\'"}, {'\\', "\\\\"}}); }

std::string fish_completion(const std::vector<Declared>& all) {
  std::string script;
  for (const auto& [entry, flags] : all) {
    script += fmt::format("complete -c waste-pipe -f -n __fish_use_subcommand -a {} -d '{}'\n", entry.name,
                          fish_text(entry.summary));
    for (const Flag& flag : flags.all()) {
      script += fmt::format("complete -c waste-pipe -n '__fish_seen_subcommand_from {}' -l {}", entry.name,
                            flag.name.substr(2));
      if (!flag.short_name.empty()) script += " -s " + flag.short_name.substr(1);
      if (!flag.value.empty()) script += flag.takes_path() ? " -r" : fmt::format(" -x -a '{}'", choices(flag));
      script += fmt::format(" -d '{}'\n", fish_text(flag.help));
    }
  }
  return script;
}

class ManualCommand final : public Command {
  using Writer = std::string (*)(const std::vector<Declared>&);

  void declare(Flags& flags) override {
    flags.add_choice<Writer>(
        "--format", "The man page (default), or a shell's completions", write_,
        {{"man", man_page}, {"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}});
  }

  void run(Console& console) override { console.print(write_(declare_commands(console))); }

  Writer write_ = man_page;
};

}  // namespace

CommandEntry manual_command() { return command_entry<ManualCommand>("manual", "Print the man page or completions"); }

}  // namespace waste::cli
