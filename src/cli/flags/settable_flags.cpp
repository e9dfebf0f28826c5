#include "cli/flags/settable_flags.hpp"

#include <algorithm>

namespace waste::cli {

SettableFlags::SettableFlags() {
  for (const CommandEntry& entry : commands()) {
    if (entry.name != "run" && entry.name != "chat" && entry.name != "serve") continue;
    const Declared& declared = declared_.emplace_back(Declared{entry.make(), std::make_unique<Flags>()});
    declared.command->declare(*declared.flags);
    for (const Flag& flag : declared.flags->all()) {
      if (flag.group != Flags::own_group && flag.role != Flag::Role::output && !includes(flag))
        settable_.push_back(flag);
    }
  }
}

const Flag* SettableFlags::find(std::string_view name) const {
  const auto found = std::ranges::find(settable_, name, &Flag::name);
  return found == settable_.end() ? nullptr : &*found;
}

bool SettableFlags::includes(const Flag& flag) const {
  return std::ranges::any_of(settable_,
                             [&](const Flag& other) { return other.name == flag.name && other.group == flag.group; });
}

}  // namespace waste::cli
