#include <algorithm>

#include "cli/commands/command.hpp"
#include "cli/flags/user_settings.hpp"
#include "store/removal.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"
#include "support/spelling.hpp"

namespace waste::cli {
namespace {

store::Entry entry_to_remove(const store::Store& store, const std::string& name) {
  if (std::optional<store::Entry> entry = store.find(name)) return std::move(*entry);
  std::vector<std::string> names;
  std::error_code absent;
  for (const store::Entry& entry : store.list()) {
    if (equivalent(entry.path, name, absent)) {
      fail(ErrorCode::invalid_argument, "rm takes a name, never a path; the store calls that one {}", entry.name);
    }
    names.push_back(entry.name);
  }
  if (std::filesystem::exists(name, absent)) {
    fail(ErrorCode::invalid_argument, "{} is not in the store, and rm deletes nothing else", name);
  }
  const std::string guess = did_you_mean(name, names);
  fail(ErrorCode::io, "the store has no model called {}{}", name, guess.empty() ? "; see waste-pipe list" : guess);
}

class RmCommand final : public Command {
  void declare(Flags& flags) override {
    flags_ = &flags;
    flags.add_operands("NAME", "A name from `waste-pipe list`", names_);
    declare_store(flags);
  }

  void run(Console& console) override {
    const store::Store store = open_store(*flags_);
    std::vector<store::Entry> entries;
    for (const std::string& name : names_) {
      store::Entry entry = entry_to_remove(store, name);
      if (std::ranges::count(entries, entry.path, &store::Entry::path) == 0) entries.push_back(std::move(entry));
    }
    for (const store::Entry& entry : entries) {
      const store::Removal removal = store::remove_model(store, entry);
      console.print(fmt::format("removed {}, which freed {}\n", entry.name, format_size(removal.freed_bytes)));
      for (const std::filesystem::path& path : removal.kept) {
        console.warn(fmt::format("left {}, which is not the store's own", path.string()));
      }
    }
  }

  const Flags* flags_ = nullptr;
  std::vector<std::string> names_;
};

}  // namespace

CommandEntry rm_command() { return command_entry<RmCommand>("rm", "Delete models from the store"); }

}  // namespace waste::cli
