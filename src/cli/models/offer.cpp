#include "cli/models/offer.hpp"

#include <cerrno>
#include <span>

#include "cli/commands/speed_estimate.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/flags/user_settings.hpp"
#include "cli/models/pulling.hpp"
#include "engine/runtime.hpp"
#include "io/descriptor.hpp"
#include "io/terminal.hpp"
#include "store/prospect.hpp"
#include "support/fail.hpp"
#include "support/strings.hpp"

namespace waste::cli {
namespace {

[[noreturn]] void refuse_unasked_download(const store::ModelName& model) {
  std::string size;
  if (model.known != nullptr) {
    size = fmt::format(" (about {})", format_size(store::Prospect::of_model(model, {}).download_bytes()));
  }
  fail(ErrorCode::io, "{0} is not in the store; `waste-pipe pull {0}` downloads it{1}, as does adding --yes here",
       model.name, size);
}

/// Not through stdio, whose UTF-8 a Windows console would take for its own code page.
void show_question(std::string_view text) { io::write_all(io::standard_error, std::as_bytes(std::span(text))); }

/// Takes one line and no more, since the rest may be for a chat. Its end alone is a yes, and that of the input a no.
bool user_agrees() {
  show_question("Download it? [Y/n] ");
  std::string line;
  for (char c = 0; c != '\n';) {
    const std::int64_t got = io::read_next(io::standard_input, {&c, 1});
    if (got > 0) line += c;
    if (got > 0 || got == -EINTR) continue;
    show_question("\n");
    return false;
  }
  const std::string answer = ascii_lower(trim(line));
  return answer.empty() || answer == "y" || answer == "yes";
}

}  // namespace

store::Entry offer_download(const store::ModelName& model, const Flags& flags, Console& console) {
  const bool asks = !flags.typed("--yes");
  if (asks && (!io::is_terminal(io::standard_input) || !io::is_terminal(io::standard_error)))
    refuse_unasked_download(model);

  const store::Store store = open_store(flags);
  EngineFlags engine;
  Flags planning;
  engine.declare_for_planning(planning);
  apply_for_model(flags, store.directory() / model.folder, planning, console);
  const EngineOptions options = engine.planned();

  const store::Prospect prospect = store::Prospect::of_model(model, {});
  if (!prospect.obstacle().empty()) throw Error(ErrorCode::unsupported, prospect.obstacle());
  const MemoryPlan memory = prospect.plan_within_ram(options);
  check_budget(memory);
  const std::optional<store::Entry> begun = store.find(model.name);
  const std::uint64_t here = std::min(begun ? begun->bytes : 0, prospect.container_bytes());
  const std::uint64_t room = store::free_bytes(store.directory());
  if (prospect.container_bytes() - here > room) {
    fail(ErrorCode::io, "{} needs {} but the drive of {} has {} free; make room, or give --store DIR on another drive",
         model.name, format_size(prospect.container_bytes() - here), store.directory().string(), format_size(room));
  }

  // A question needs its facts, even with --quiet.
  const auto say = [&](const std::string& line) { asks ? show_question(line + '\n') : console.report(line); };
  say(fmt::format("{} is {} in the store.", model.name, begun ? "only partly" : "not yet"));
  say(fmt::format("  download  about {} from {}{}{}", format_size(prospect.download_bytes()), model.source,
                  prospect.is_ready_made() ? "" : ", converted as it comes", begun ? ", less what is done" : ""));
  if (prospect.converting_seconds() > 0) {
    const std::size_t threads = engine::choose_threads(options.pipeline);
    say(fmt::format("  convert   roughly {} on {} threads, during the download",
                    format_duration(prospect.converting_seconds() / static_cast<double>(threads)), threads));
  }
  say(fmt::format("  disk      {} in {}, where {} is free", format_size(prospect.container_bytes()),
                  store.directory().string(), format_size(room)));
  say(fmt::format("  memory    at least {}; the budget is {}", format_size(memory.floor_bytes),
                  format_size(memory.budget_bytes)));
  if (asks || !flags.typed("--quiet")) {
    SpeedEstimate speed;
    speed.assume_directory(store.directory());
    speed.measure(prospect.description(), memory, options.pipeline, console);
    if (const auto& estimate = speed.result()) {
      say(fmt::format("  speed     about {} tokens a second for a reply, and {} for a prompt",
                      format_speed(estimate->tokens_per_s), format_speed(estimate->prompt_tokens_per_s)));
    }
  }
  if (asks && !user_agrees()) fail(ErrorCode::invalid_argument, "{} was not downloaded", model.name);

  store::PullOptions pull_options;
  pull_options.threads = options.pipeline.threads;
  return pull_with_progress(store, model, std::move(pull_options), PulledBy::first_use, console).entry;
}

}  // namespace waste::cli
