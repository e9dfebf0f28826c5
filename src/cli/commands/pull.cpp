#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands/command.hpp"
#include "cli/flags/format_flags.hpp"
#include "cli/flags/user_settings.hpp"
#include "cli/models/model_operand.hpp"
#include "cli/models/pulling.hpp"
#include "store/prospect.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

class PullCommand final : public Command {
  void declare(Flags& flags) override {
    flags_ = &flags;
    flags.add_operand("NAME", "A name from `waste-pipe models`, hf:OWNER/NAME[@REVISION], or its page's address",
                      name_);
    format_.declare(flags, "by the model's size; 3 for vq3r", "by the model's size");
    flags.add_count("--threads", "Encoding threads; 0 is every core that may be used", options_.threads);
    flags.add_switch("--force", "Fetch it again, and replace the stored one once the new one is whole", options_.force);
    flags.add_switch("--json", "Print the result as JSON", json_);
    declare_store(flags);
  }

  void run(Console& console) override {
    options_.widths = format_.widths();
    const store::Store store = open_store(*flags_);
    const store::ModelName model = find_model(store, console);
    if (const auto stored = store.find(model.name); !stored || !stored->ready || options_.force) {
      announce(store, model, console);
    }
    const store::Pulled pulled = pull_with_progress(store, model, options_, PulledBy::pull, console);
    const bool was_there = pulled.how == store::Pulled::How::already_there;
    if (json_) {
      Json json = entry_json(pulled.entry);
      json["fetched"] = !was_there;
      return console.print_json(json);
    }
    console.print(fmt::format("{} is {}in the store: {} in {}\n", pulled.entry.name, was_there ? "already " : "",
                              format_size(pulled.entry.bytes), pulled.entry.path.string()));
    if (was_there) console.note("--force fetches it again, from the hub's latest commit");
  }

  /// Any name that the store answers to will do.
  store::ModelName find_model(const store::Store& store, Console& console) const {
    const std::optional<store::Entry> stored = store::parse_model_name(name_) ? std::nullopt : store.find(name_);
    return require_hub_model(stored && !stored->source.empty() ? stored->name : name_, console);
  }

  void announce(const store::Store& store, const store::ModelName& model, Console& console) const {
    std::string size;
    if (model.known != nullptr) {
      const store::Prospect prospect = store::Prospect::of_model(model, options_.widths);
      size = fmt::format(": about {} to download, for {} on disk", format_size(prospect.download_bytes()),
                         format_size(prospect.container_bytes()));
    }
    console.note(fmt::format("pulling {} into {}{}", model.source, store.directory().string(), size));
  }

  const Flags* flags_ = nullptr;
  std::string name_;
  FormatFlags format_;
  store::PullOptions options_;
  bool json_ = false;
};

}  // namespace

CommandEntry pull_command() { return command_entry<PullCommand>("pull", "Download a model into the store"); }

}  // namespace waste::cli
