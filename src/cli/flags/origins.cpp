#include "cli/flags/origins.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/flags/saved_tuning.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

ValueOrigin origin_of(const Flag& flag) {
  ValueOrigin origin{flag.name.substr(2), flag.values.back(), "flag", flag.place};
  if (flag.is_repeatable()) origin.value = fmt::format("{}", fmt::join(flag.values, ", "));
  if (flag.value == "KEY") origin.value = "(hidden)";
  if (flag.from == Flag::From::variable) origin.from = "variable";
  if (flag.from == Flag::From::settings) origin.from = "settings";
  return origin;
}

}  // namespace

std::vector<ValueOrigin> origins_of_values(const Flags& flags, const std::filesystem::path& model,
                                           const ModelInfo& info, const MemoryPlan& memory, Console& console) {
  std::vector<ValueOrigin> origins;
  const auto add_unless_set = [&](ValueOrigin origin) {
    if (std::ranges::count(origins, origin.key, &ValueOrigin::key) == 0) origins.push_back(std::move(origin));
  };
  for (const Flag& flag : flags.all()) {
    const bool is_setting = !flag.group.empty() && flag.group != Flags::own_group;
    if (is_setting && flag.from != Flag::From::nowhere) origins.push_back(origin_of(flag));
  }
  const SavedTuning tuning = saved_tuning(model, flags, console);
  for (const auto& [key, value] : tuning.values) {
    add_unless_set({key, std::to_string(value), "tuning", tuning.file.string()});
  }
  add_unless_set({"budget", format_size(memory.budget_bytes), "default"});
  add_unless_set({"ctx", std::to_string(memory.context), "default"});
  const auto add_published = [&](const char* key, auto Sampling::* member) {
    const auto value = info.sampling.*member;
    if (value != Sampling().*member) add_unless_set({key, fmt::format("{}", value), "model"});
  };
  add_published("temp", &Sampling::temperature);
  add_published("top-k", &Sampling::top_k);
  add_published("top-p", &Sampling::top_p);
  add_published("min-p", &Sampling::min_p);
  add_published("repeat-penalty", &Sampling::repetition_penalty);
  add_published("presence-penalty", &Sampling::presence_penalty);
  add_published("frequency-penalty", &Sampling::frequency_penalty);
  add_unless_set({"temp", "0", "default"});
  std::ranges::sort(origins, {}, &ValueOrigin::key);
  return origins;
}

}  // namespace waste::cli
