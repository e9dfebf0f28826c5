#include "cli/inference/engine_run.hpp"

#include <fmt/format.h>

#include <exception>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "cli/inference/statistics.hpp"
#include "support/output_file.hpp"
#include "support/sizes.hpp"

namespace waste::cli {

void with_engine(const EngineFlags& flags, Console& console, const std::stop_token& stop,
                 const std::function<void(const Engine&)>& use, const std::function<void(Json&)>& add_stats) {
  // Opened first, so that a wrong path is found before the work rather than after it.
  std::optional<OutputFile> stats_file;
  if (!flags.stats_file.empty()) stats_file.emplace(flags.stats_file, stats_kind());

  // All that an engine has to say while closing is that its trace could not be written.
  bool closing = false;
  std::string trace_failure;
  EngineOptions options = flags.resolve(console);
  options.on_note = [&](std::string_view line) { closing ? void(trace_failure = line) : console.note(line); };

  std::optional<Engine> engine(std::in_place, flags.model, options, stop);
  if (options.budget_bytes == 0) {
    console.note(fmt::format("budget {}, of which expert cache {}; --budget changes it",
                             format_size(engine->plan().budget_bytes), format_size(engine->plan().expert_cache_bytes)));
  }

  std::exception_ptr failure;
  try {
    use(*engine);
  } catch (...) {
    failure = std::current_exception();
  }
  if (stats_file) {
    Json stats = stats_json(engine->stats());
    if (add_stats) add_stats(stats);
    stats_file->write(stats.dump() + '\n');
    stats_file->commit();
  }
  closing = true;
  engine.reset();
  if (failure) std::rethrow_exception(failure);
  if (!trace_failure.empty()) throw Error(ErrorCode::io, trace_failure);
}

}  // namespace waste::cli
