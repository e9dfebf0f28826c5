#include "cli/models/pulling.hpp"

#include <nlohmann/json.hpp>

#include "cli/terminal/interrupt.hpp"
#include "support/fail.hpp"

namespace waste::cli {

store::Pulled pull_with_progress(const store::Store& store, const store::ModelName& model, store::PullOptions options,
                                 Console& console) {
  const Interrupt interrupt;
  options.stop = interrupt.token();
  options.on_note = [&console](std::string_view line) { console.note(line); };
  options.meter = [&console](const std::string& phase) { return console.progress(phase, Console::Unit::bytes); };
  try {
    store::Pulled pulled = store::pull(store, model, options);
    interrupt.check();
    return pulled;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::cancelled) throw;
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
