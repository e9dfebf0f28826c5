#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "cli/commands/command.hpp"
#include "cli/flags/user_settings.hpp"
#include "cli/models/pulling.hpp"
#include "io/host.hpp"
#include "io/links.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

std::string local_date(std::chrono::system_clock::time_point time) {
  const std::tm parts = io::local_time(std::chrono::system_clock::to_time_t(time));
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M", &parts)};
}

std::string remark_on(const store::Entry& entry) {
  if (io::is_link(entry.path)) {
    return fmt::format("a link to {}{}", io::link_target(entry.path).string(),
                       entry.ready ? "" : ", where there is no container");
  }
  if (!entry.ready) return entry.source.empty() ? "unfinished" : "unfinished; pull resumes it, and rm discards it";
  return entry.source == entry.name ? "" : entry.source;
}

class ListCommand final : public Command {
  void declare(Flags& flags) override {
    flags_ = &flags;
    flags.add_switch("--json", "Print one JSON object", json_);
    declare_store(flags);
  }

  void run(Console& console) override {
    const store::Store store = open_store(*flags_);
    const std::vector<store::Entry> entries = store.list();
    if (json_) {
      Json models = Json::array();
      for (const store::Entry& entry : entries) models.push_back(entry_json(entry));
      return console.print_json({{"store", store.directory().string()}, {"models", std::move(models)}});
    }
    if (entries.empty()) {
      return console.note(
          fmt::format("{} has no models; `waste-pipe models` shows some, and `waste-pipe pull` fetches one",
                      store.directory().string()));
    }
    std::size_t width = 4;
    for (const store::Entry& entry : entries) width = std::max(width, entry.name.size());
    console.print(fmt::format("{:<{}}  {:>10}  MODIFIED\n", "NAME", width, "SIZE"));
    for (const store::Entry& entry : entries) {
      const std::string remark = remark_on(entry);
      console.print(fmt::format("{:<{}}  {:>10}  {}{}{}\n", entry.name, width, format_size(entry.bytes),
                                local_date(entry.modified), remark.empty() ? "" : "  ", remark));
    }
    console.note(fmt::format("the store is {}", store.directory().string()));
  }

  const Flags* flags_ = nullptr;
  bool json_ = false;
};

}  // namespace

CommandEntry list_command() { return command_entry<ListCommand>("list", "List the models in the store"); }

}  // namespace waste::cli
