#include "cli/models/pulling.hpp"

#include <nlohmann/json.hpp>

#include "cli/terminal/interrupt.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::cli {
namespace {

/// The converter advises the options of convert, of which pull has some and the other commands none.
std::string with_usable_advice(std::string_view message, const store::ModelName& model, PulledBy by) {
  std::string text = replace_all(message, " --no-tokenizer", " `waste-pipe convert --no-tokenizer`");
  if (by == PulledBy::pull) return text;
  const std::string pull = fmt::format("`waste-pipe pull {} --force`", model.name);
  text = replace_all(text, "use --force", "run " + pull);
  return replace_all(text, "--bits and --trunk-bits choose others", pull + " takes --bits and --trunk-bits");
}

}  // namespace

store::Pulled pull_with_progress(const store::Store& store, const store::ModelName& model, store::PullOptions options,
                                 PulledBy by, Console& console) {
  const Interrupt interrupt;
  options.stop = interrupt.token();
  options.on_note = [&](std::string_view line) { console.note(with_usable_advice(line, model, by)); };
  options.meter = [&console](const std::string& phase) { return console.progress(phase, Console::Unit::bytes); };
  try {
    store::Pulled pulled = store::pull(store, model, options);
    interrupt.check();
    return pulled;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::cancelled) throw Error(error.code(), with_usable_advice(error.what(), model, by));
    fail(ErrorCode::cancelled, "stopped; the same command resumes, and `waste-pipe rm {}` discards what is done",
         model.name);
  }
}

Json entry_json(const store::Entry& entry) {
  const auto if_known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"name", entry.name},
          {"path", entry.path.string()},
          {"source", if_known(entry.source)},
          {"commit", if_known(entry.commit)},
          {"bytes", entry.bytes},
          {"modified", std::chrono::system_clock::to_time_t(entry.modified)},
          {"ready", entry.ready}};
}

}  // namespace waste::cli
