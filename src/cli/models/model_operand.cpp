#include "cli/models/model_operand.hpp"

#include <algorithm>

#include "checkpoint/hub_name.hpp"
#include "cli/flags/user_settings.hpp"
#include "cli/models/offer.hpp"
#include "io/links.hpp"
#include "store/foreign_files.hpp"
#include "support/fail.hpp"
#include "support/spelling.hpp"

namespace waste::cli {
namespace {

/// A path that cannot be looked at counts, so that opening it says why.
bool looks_like_repository(const std::string& text) {
  const std::size_t slash = text.find('/');
  return slash != text.npos && checkpoint::is_hub_word(text.substr(0, slash)) &&
         checkpoint::is_hub_word(text.substr(slash + 1)) && !io::has_entry(text.substr(0, slash)) &&
         !text.ends_with(store::container_suffix) && !text.ends_with(".json");
}

std::optional<store::ModelName> parse_with_note(const std::string& text, Console& console) {
  std::optional<store::ModelName> model = store::parse_model_name(text);
  if (model && store::is_web_address(text)) console.note(fmt::format("taking {} for {}", text, model->source));
  return model;
}

void tidy_source(std::string& text, Console& console) {
  store::refuse_foreign_model(text);
  if (io::has_entry(text) || (checkpoint::is_hub_name(text) && !text.starts_with("hf://"))) return;
  if (const std::optional<store::ModelName> model = parse_with_note(text, console)) {
    // A checkpoint's directory is often named after its model, and a slip in the path must not start a download.
    if (!store::is_web_address(text) && !checkpoint::is_hub_name(text)) {
      fail(ErrorCode::io, "there is no directory {}; for the hub's model, write {}", text, model->source);
    }
    text = model->source;
  }
  if (looks_like_repository(text)) {
    fail(ErrorCode::io, "there is no directory {0}; for the hub's model, write hf:{0}", text);
  }
}

}  // namespace

std::string advice_on_name(const std::string& text, const std::vector<std::string>& names) {
  if (looks_like_repository(text)) return fmt::format("; for the hub's model, write hf:{}", text);
  const std::string guess = did_you_mean(text, names);
  return guess.empty() ? "; `waste-pipe list` shows yours, and `waste-pipe models` others" : guess;
}

store::ModelName require_hub_model(const std::string& text, Console& console) {
  store::refuse_foreign_model(text);
  if (std::optional<store::ModelName> model = parse_with_note(text, console)) return std::move(*model);
  if (io::has_entry(text)) {
    fail(ErrorCode::invalid_argument,
         "{0} is on this machine, and pull fetches from the hub; `waste-pipe convert {0} OUT` converts a checkpoint, "
         "and every command takes a container's path",
         text);
  }
  fail(ErrorCode::invalid_argument, "no model is called {}{}", text, advice_on_name(text, store::short_names()));
}

ModelOperand::ModelOperand(const CommandEntry& entry, Flags& flags, Console& console)
    : entry_(entry), flags_(flags), console_(console) {
  if (Operand* source = flags.find_operand("SOURCE")) tidy_source(source->values.at(0), console);
  if (Flag* source = flags.find("--source"); source != nullptr && !source->values.empty()) {
    tidy_source(source->values.back(), console);
  }
  if (const Operand* config = flags.find_operand("CONFIG")) store::refuse_foreign_model(config->values.at(0));
  if (Operand* model = flags.find_operand("MODEL"); model != nullptr && !model->values.empty()) {
    locate(model->values.front());
  }
}

void ModelOperand::locate(std::string& text) {
  if (text == "-" && entry_.model_use != ModelUse::any) {
    throw UsageError("MODEL cannot be standard input; write ./- if - is its name");
  }
  if (text == "-") text = "/dev/stdin";
  store::refuse_foreign_model(text);
  path_ = text;
  if (text.empty() || io::has_entry(text)) return;
  const std::optional<store::ModelName> named = parse_with_note(text, console_);
  const bool is_meant_as_path = path_.has_parent_path() || text.ends_with(store::container_suffix);
  if (!named && is_meant_as_path && !looks_like_repository(text)) return;  // opening it will say what is wrong

  const store::Store store = open_store(flags_);
  const std::optional<store::Entry> stored = store.find(text);
  if (stored && stored->ready) return use_stored(stored->name, stored->path, text);
  if (std::error_code unknown; stored && io::is_link(stored->path) && !exists(stored->path, unknown)) {
    fail(ErrorCode::io, "{} is a link to {}, which is not there; mount its drive, or run `waste-pipe rm {}`",
         stored->path.string(), io::link_target(stored->path).string(), stored->name);
  }
  const std::optional<store::ModelName> model = named || !stored ? named : store::parse_model_name(stored->name);
  if (!model && stored) return use_stored(stored->name, stored->path, text);  // opening it will say what it lacks
  if (!model) {
    std::vector<std::string> names;
    for (const store::Entry& entry : store.list()) names.push_back(entry.name);
    std::ranges::copy(store::short_names(), std::back_inserter(names));
    const std::string fault = fmt::format("no file or model is called {}{}", text, advice_on_name(text, names));
    if (entry_.name == "serve") throw UsageError(fault);  // as in WASTE
    throw Error(ErrorCode::io, fault);
  }
  if (entry_.model_use == ModelUse::stored) {
    fail(ErrorCode::io, "{0} is {1} in the store; `waste-pipe pull {0}` {2} it, and `waste-pipe plan {0}` describes it",
         model->name, stored ? "only partly" : "not", stored ? "finishes" : "downloads");
  }
  if (entry_.model_use == ModelUse::any) {
    path_ = store.directory() / model->folder;
    text = model->source;
    return;
  }
  to_fetch_ = model;
  use_stored(model->name, store.directory() / model->folder, text);
}

void ModelOperand::use_stored(const std::string& name, const std::filesystem::path& path, std::string& text) {
  path_ = path;
  text = path.string();
  // Before the setters are called, so that the user's own choice wins.
  if (const Flag* id = flags_.find("--model-id")) id->set(name);
}

void ModelOperand::provide() {
  if (!to_fetch_) return;
  path_ = offer_download(*to_fetch_, flags_, console_).path;
  flags_.find_operand("MODEL")->set(path_.string());
}

}  // namespace waste::cli
