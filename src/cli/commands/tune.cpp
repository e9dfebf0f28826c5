#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "cli/commands/command.hpp"
#include "cli/flags/engine_flags.hpp"
#include "cli/flags/saved_tuning.hpp"
#include "cli/measure/search.hpp"
#include "cli/measure/spread.hpp"
#include "cli/measure/workload.hpp"
#include "cli/terminal/interrupt.hpp"
#include "io/system.hpp"
#include "support/fail.hpp"

namespace waste::cli {
namespace {

/// Runs the same tokens from a cold cache, in an engine of their own each time, and keeps the time.
class Trials {
 public:
  Trials(std::filesystem::path model, EngineOptions options, std::stop_token stop)
      : model_(std::move(model)), options_(std::move(options)), stop_(std::move(stop)) {
    // An automatic budget would differ from trial to trial.
    options_.budget_bytes = plan(model_, options_).budget_bytes;
    constexpr double generating_s = 3;
    workload_.tokens = std::clamp<std::size_t>(static_cast<std::size_t>(generating_s * run({})), workload_.tokens, 32);
    options_.on_note = nullptr;
    options_.on_load = nullptr;
  }

  double run(const measure::Tuning& tuning) {
    const double began_s = elapsed_s();
    EngineOptions options = options_;
    options.pipeline = measure::tuned(options.pipeline, tuning);
    const double rate = measure::generation_rate(measure::run_trial(model_, options, workload_, stop_));
    trial_s_ = elapsed_s() - began_s;
    return rate;
  }

  double elapsed_s() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  double trial_s() const { return trial_s_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::filesystem::path model_;
  EngineOptions options_;
  std::stop_token stop_;
  measure::Workload workload_{.prompt_tokens = 4, .tokens = 4};
  double trial_s_ = 0;
};

class TuneCommand final : public Command {
  void declare(Flags& flags) override {
    flags_ = &flags;
    engine_.declare_for_planning(flags);
    engine_.declare_mirror(flags);
    flags.add_count("--time-limit", "Seconds to search for at most", time_limit_s_, 1);
  }

  void run(Console& console) override {
    flags_->mark_given(no_tuning_flag);
    const Interrupt interrupt;
    const std::filesystem::path file = measure::tuning_path(engine_.model);
    require_replaceable(file, measure::tuning_kind());
    create_directories(file.parent_path());
    const std::vector<measure::Tuning> changes = changes_to_try();
    console.note(fmt::format("trying {} changes for up to {}; keep the machine otherwise idle", changes.size(),
                             format_duration(time_limit_s_)));

    Trials trials(engine_.model, engine_.resolve(console), interrupt.token());
    const measure::SearchResult result = measure::search_settings({
        .changes = changes,
        .trial = [&](const measure::Tuning& tuning) { return trials.run(tuning); },
        .has_time = [&](std::size_t count) { return trials.elapsed_s() + count * trials.trial_s() <= time_limit_s_; },
        .on_verdict = [&](const measure::Verdict& verdict) { print_verdict(verdict, console); },
    });
    if (result.untried > 0 && result.untried == changes.size()) {
      fail(ErrorCode::invalid_argument, "a trial takes {}, so nothing could be compared; raise --time-limit",
           format_duration(trials.trial_s()));
    }
    if (result.untried > 0)
      console.note(fmt::format("{} changes were left untried; raise --time-limit", result.untried));

    if (result.best.empty())
      return keep_nothing(file, result.untried == 0 && changes.size() == all_changes().size(), console);
    measure::write_tuning(file, result.best, absolute(engine_.model));
    console.print(fmt::format("\n{}\n", measure::as_flags(result.best)));
    console.note(fmt::format("saved in {}", file.string()));
  }

  void print_verdict(const measure::Verdict& verdict, Console& console) {
    const auto print_row = [&](std::string_view change, std::string_view rate, std::string_view baseline,
                               std::string_view gain) {
      console.print(fmt::format("{:<38}{:<22}{:<22}{}\n", change, rate, baseline, gain));
    };
    if (!std::exchange(has_heading_, true)) print_row("change", "tok/s (range)", "without it", "gain");
    const measure::Spread rate(verdict.rates);
    const measure::Spread baseline(verdict.baseline_rates);
    print_row(measure::as_flags(verdict.change), rate.text(), baseline.text(),
              rate.gain_over(baseline) + (verdict.kept ? ", kept" : ""));
  }

  /// What an earlier search saved goes only if this one tried everything.
  static void keep_nothing(const std::filesystem::path& file, bool tried_all, Console& console) {
    console.print("\nNo change clearly beat the defaults, so there is nothing to keep.\n");
    if (!exists(file)) return;
    if (tried_all) remove(file);
    console.note(fmt::format("the settings of an earlier search {} {}", tried_all ? "were removed from" : "remain in",
                             file.string()));
  }

  std::vector<measure::Tuning> all_changes() const {
    return measure::candidate_changes(describe(engine_.model).top_k, io::usable_cores(), io::allowed_cpus().size());
  }

  std::vector<measure::Tuning> changes_to_try() const {
    auto changes = all_changes();
    std::erase_if(changes, [&](const measure::Tuning& change) {
      return std::ranges::any_of(change, [&](const auto& setting) { return is_set_by_user(*flags_, setting.first); });
    });
    return changes;
  }

  Flags* flags_ = nullptr;
  EngineFlags engine_;
  std::size_t time_limit_s_ = 300;
  bool has_heading_ = false;
};

}  // namespace

CommandEntry tune_command() {
  return command_entry<TuneCommand>("tune", "Find and save the fastest pipeline settings for this machine");
}

}  // namespace waste::cli
