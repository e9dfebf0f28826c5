#include "cli/flags/user_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cli/flags/settable_flags.hpp"
#include "cli/flags/setters.hpp"
#include "cli/flags/waste_options.hpp"
#include "io/links.hpp"
#include "store/settings.hpp"
#include "support/spelling.hpp"
#include "waste/error.hpp"

namespace waste::cli {
namespace {

/// A setting that would contradict a flag gives way to it.
struct Rivalry {
  std::string_view setting;
  std::string_view flag;
  std::string_view value;  ///< of the flag; empty for any
};

constexpr std::array<Rivalry, 8> rivalries{{
    {"--think", "--effort"},
    {"--effort", "--think", "off"},
    {"--system", "--ids"},
    {"--state-dir", "--snapshots", "off"},
    {"--snapshots", "--state-dir"},
    {"--threads", "--cpus"},
    {"--no-api-key", "--api-key"},
    {"--api-key", "--no-api-key"},
}};

bool is_overruled(const Flag& setting, const Flags& flags) {
  return setting.from > Flag::From::settings || std::ranges::any_of(rivalries, [&](const Rivalry& rivalry) {
           const Flag* rival = rivalry.setting == setting.name ? flags.find(rivalry.flag) : nullptr;
           return rival != nullptr && rival->from > Flag::From::settings &&
                  (rivalry.value.empty() || rival->values.back() == rivalry.value);
         });
}

std::optional<std::string> last_value(const Flags& flags, std::string_view name) {
  const Flag* flag = flags.find(name);
  if (flag == nullptr || flag->values.empty()) return std::nullopt;
  if (flag->values.back().empty()) throw UsageError(fmt::format("{} needs a value: {}", name, flag->value));
  return flag->values.back();
}

/// Empty if there is none. One that the user names must exist.
std::filesystem::path settings_file(const Flags& flags) {
  if (flags.find("--settings") == nullptr || flags.typed("--no-settings")) return {};
  if (const auto named = last_value(flags, "--settings")) return *named;
  try {
    const std::filesystem::path usual = store::Settings::default_file();
    return exists(std::filesystem::file_status(io::entry_type(usual))) ? usual : std::filesystem::path();
  } catch (const Error&) {
    return {};  // There is no home.
  }
}

void require_known_key(const store::Setting& setting, const SettableFlags& settable) {
  if (settable.find(fmt::format("--{}", setting.key)) != nullptr) return;
  std::vector<std::string> keys{"store", "version"};
  for (const Flag& flag : settable.all()) keys.push_back(flag.name.substr(2));
  const std::string guess = did_you_mean(setting.key, keys);
  throw UsageError(fmt::format("{}: there is no setting {}{}", setting.place, setting.key,
                               guess.empty() ? "; waste-pipe info --help lists them" : guess));
}

/// As the command line would give them. None for a switch that is off.
std::vector<std::string> values_for(const Flag& flag, const store::Setting& setting, const store::Settings& settings) {
  const auto refuse = [&](std::string_view fault) {
    throw UsageError(fmt::format("{}: {} {}", setting.place, setting.key, fault));
  };
  std::vector<std::string> values = setting.values;
  if (flag.value == "LIST" && setting.is_list && !values.empty()) return {fmt::format("{}", fmt::join(values, ","))};
  if (setting.is_list && !flag.is_repeatable()) refuse("takes one value, not a list");
  for (std::string& value : values) {
    const bool is_boolean = value == "true" || value == "false";
    if (flag.value.empty() && !is_boolean) refuse("is true or false");
    const std::string word = value == "true" ? "on" : "off";
    if (is_boolean && fmt::format("|{}|", flag.value).find(fmt::format("|{}|", word)) != std::string::npos)
      value = word;
    if (flag.takes_path() && !value.empty()) value = settings.path_of(value).string();
  }
  if (flag.value.empty()) std::erase(values, "false");
  return values;
}

/// Returns the keys that were recorded.
std::vector<std::string> record_for_model(Flags& flags, const std::filesystem::path& model, const Flags& invocation) {
  if (invocation.settings == nullptr) return {};
  std::optional<store::Store> store;
  try {
    store = open_store(invocation);
  } catch (const Error&) {
    store.emplace("");  // With no home, sections can still name paths.
  }
  const SettableFlags settable;
  std::vector<std::string> keys;
  for (const store::Setting& setting : invocation.settings->for_model(*store, model)) {
    Flag* flag = flags.find(fmt::format("--{}", setting.key));
    if (flag == nullptr || !settable.includes(*flag) || is_overruled(*flag, flags)) continue;
    flag->values = values_for(*flag, setting, *invocation.settings);
    if (flag->values.empty()) continue;
    flag->from = Flag::From::settings;
    flag->place = setting.place;
    keys.push_back(setting.key);
  }
  return keys;
}

}  // namespace

void declare_store(Flags& flags) {
  const Setter read_elsewhere = [](const std::string&) {};
  flags.group(Flags::own_group);
  flags.add("--store", "DIR", "The folder of models (default ~/.cache/waste-pipe/models)", read_elsewhere);
  flags.add("--settings", "FILE", "The file of defaults (default ~/.config/waste-pipe/settings.toml)", read_elsewhere);
  flags.add("--no-settings", "", "Ignore that file", read_elsewhere);
  flags.add_variable({"WASTE_STORE", "--store", "As --store", read_elsewhere});
  flags.add_variable({"WASTE_SETTINGS", "--settings", "As --settings", read_elsewhere});
}

void read_settings(Flags& flags) {
  const std::filesystem::path file = settings_file(flags);
  if (file.empty()) return;
  flags.settings = std::make_shared<store::Settings>(file);
  const SettableFlags settable;
  for (const store::Setting& setting : flags.settings->all()) require_known_key(setting, settable);
}

store::Store open_store(const Flags& flags) {
  if (const auto named = last_value(flags, "--store")) return store::Store(*named);
  const bool is_set = flags.settings != nullptr && !flags.settings->store_directory().empty();
  return store::Store(is_set ? flags.settings->store_directory() : store::Store::default_directory());
}

void record_settings(Flags& flags, const std::filesystem::path& model, Console& console) {
  const std::vector<std::string> keys = record_for_model(flags, model, flags);
  if (!keys.empty()) console.note(fmt::format("{} sets {}", flags.settings->file().string(), fmt::join(keys, ", ")));
}

void apply_for_model(const Flags& typed, const std::filesystem::path& model, Flags& fresh, Console& console) {
  add_waste_settings(fresh, console);
  fresh.settings = typed.settings;
  for (Flag& flag : fresh.all()) {
    const Flag* given = typed.find(flag.name);
    if (given == nullptr || given->from != Flag::From::command_line || given->group.empty()) continue;
    flag.from = given->from;
    flag.values = given->values;
  }
  record_variables(fresh);
  record_for_model(fresh, model, typed);
  call_setters(fresh, console);
}

}  // namespace waste::cli
