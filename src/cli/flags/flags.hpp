#pragma once
// The table of a command's flags and operands. Parsing, --help, the man page and the completions all read it.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waste::store {
class Settings;
}

namespace waste::cli {

/// A wrong command line: exit code 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Receives a value. A UsageError that it throws says what was expected; the flag's name is added to it.
using Setter = std::function<void(const std::string&)>;

/// Digits, or with k or m for 1024 and its square, as in 8k and 1.5K.
std::uint64_t parse_count(std::string_view text, std::uint64_t least = 0,
                          std::uint64_t most = std::numeric_limits<std::uint64_t>::max());
double parse_number(std::string_view text, double least, double most);
std::uint64_t parse_bytes(std::string_view text);
/// Throws UsageError, naming the argument by `name`, if `text` is not UTF-8.
void require_utf8_argument(std::string_view name, std::string_view text);

struct Flag {
  enum class Role {
    setting,
    input,   ///< the user's own words, of which only the last are used: replacing earlier ones is reported
    output,  ///< a file to write, which may be none of the command's other files
  };

  /// By rising precedence.
  enum class From { nowhere, settings, variable, command_line };

  std::string name;   ///< with its dashes
  std::string value;  ///< the value's name in help: N, SIZE, FILE, DIR, a|b|c and so on. Empty for a switch
  std::string help;
  Setter set;  ///< called for each occurrence in order, so that the last one wins
  std::string short_name;
  std::string group;
  Role role = Role::setting;

  // What the user gave it:
  From from = From::nowhere;
  std::vector<std::string> values;
  std::string place;  ///< the variable's name, or the settings' FILE:LINE

  bool takes_path() const { return value == "FILE" || value == "DIR"; }
  /// Whether its occurrences add up, as its help then says.
  bool is_repeatable() const { return help.find("repeatable") != std::string::npos; }
};

struct Operand {
  std::string name;
  std::string help;
  bool required = true;
  Setter set;
  bool repeats = false;             ///< takes every remaining word
  std::vector<std::string> values;  ///< as given
};

/// An environment variable that stands in for a flag that is absent.
struct Variable {
  std::string name;
  std::string flag;
  std::string help;
  Setter set;
};

/// Targets are bound by reference and must outlive the parse. Help states the default where there is one.
class Flags {
 public:
  static constexpr std::size_t largest_count = std::size_t{1} << 30;

  /// The group of the flags that belong to one invocation. Those of any other group can be kept in the settings.
  static constexpr const char* own_group = "Options";

  /// The user's file of defaults. Null if there is none, or the command reads none.
  std::shared_ptr<const store::Settings> settings;

  /// Heads the flags added from now on.
  void group(std::string title) { group_ = std::move(title); }

  /// Replaces any earlier flag of that name.
  Flag& add(std::string name, std::string value, std::string help, Setter set);
  Flag& add_switch(std::string name, std::string help, bool& target);
  Flag& add_count(std::string name, std::string help, std::size_t& target, std::size_t least = 0,
                  std::size_t most = largest_count);
  Flag& add_number(std::string name, std::string help, float& target, double least, double most);
  Flag& add_size(std::string name, std::string help, std::uint64_t& target);

  /// A file to write; - is standard output.
  Flag& add_output(std::string name, std::string help, std::filesystem::path& target);

  /// `target` is a string or a path, or an optional one.
  template <class Text>
  Flag& add_text(std::string name, std::string value, std::string help, Text& target) {
    return add(std::move(name), std::move(value), std::move(help), [&target](const auto& text) { target = text; });
  }

  template <class Value>
  Flag& add_choice(std::string name, std::string help, Value& target,
                   const std::vector<std::pair<std::string, Value>>& choices) {
    std::string names;
    for (const auto& choice : choices) names += (names.empty() ? "" : "|") + choice.first;
    return add(std::move(name), names, std::move(help), [&target, choices, names](const std::string& text) {
      for (const auto& choice : choices) {
        if (choice.first != text) continue;
        target = choice.second;
        return;
      }
      throw UsageError("expected one of " + names);
    });
  }

  template <class Text>
  void add_operand(std::string name, std::string help, Text& target, bool required = true) {
    operands_.push_back({std::move(name), std::move(help), required, [&target](const auto& text) { target = text; }});
  }

  /// One word or more.
  void add_operands(std::string name, std::string help, std::vector<std::string>& target) {
    operands_.push_back(
        {std::move(name), std::move(help), true, [&target](const auto& text) { target.push_back(text); }, true});
  }

  /// For a command that checks for itself whether those added so far are needed.
  void make_operands_optional() {
    for (Operand& operand : operands_) operand.required = false;
  }

  void add_variable(Variable variable) { variables_.push_back(std::move(variable)); }

  Flag* find(std::string_view name);
  const Flag* find(std::string_view name) const { return const_cast<Flags*>(this)->find(name); }
  Operand* find_operand(std::string_view name);
  const std::vector<Flag>& all() const { return flags_; }
  std::vector<Flag>& all() { return flags_; }
  const std::vector<Operand>& operands() const { return operands_; }
  std::vector<Operand>& operands() { return operands_; }
  const std::vector<Variable>& variables() const { return variables_; }

  /// Whether the user set this flag: on the command line, through its variable or in the settings.
  bool given(const std::string& name) const;
  /// Whether it is on the command line.
  bool typed(std::string_view name) const;
  /// For a flag that another decides.
  void mark_given(const std::string& name) { given_.insert(name); }

 private:
  std::string group_ = own_group;
  std::vector<Flag> flags_;
  std::vector<Operand> operands_;
  std::vector<Variable> variables_;
  std::set<std::string> given_;
};

}  // namespace waste::cli
