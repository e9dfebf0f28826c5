#include "cli/commands/bench_sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/inference/statistics.hpp"
#include "cli/measure/limits.hpp"
#include "cli/measure/spread.hpp"
#include "support/strings.hpp"

namespace waste::cli {
namespace {

constexpr std::array swept_flags{
    "--io-depth", "--io-threads",        "--fetch-queue",    "--ready-queue", "--merge-queue", "--threads",  "--budget",
    "--cache",    "--prefetch-distance", "--prefetch-width", "--batch",       "--io",          "--io-limit", "--isa",
    "--kv"};
constexpr std::size_t usual_repeats = 3;
constexpr std::size_t most_combinations = 256;

}  // namespace

struct BenchSweep::Row {
  std::vector<std::string> values;  ///< one for each axis
  EngineOptions options;
  std::vector<Evidence> runs;
  Bottleneck bottleneck;

  std::vector<double> each(double (*figure)(const Evidence&)) const {
    std::vector<double> figures(runs.size());
    std::ranges::transform(runs, figures.begin(), figure);
    return figures;
  }
  std::vector<double> decode_rates() const { return each(measure::generation_rate); }
  std::vector<double> prefill_rates() const {
    return each([](const Evidence& run) { return prefill_rate(run.after); });
  }
  std::vector<double> waiting_shares() const {
    return each([](const Evidence& run) {
      return (run.after.pipeline.io_wait_s - run.before.pipeline.io_wait_s) / run.seconds();
    });
  }
};

void BenchSweep::declare(Flags& flags) {
  for (const char* name : swept_flags) take_lists(*flags.find(name));
  flags
      .add_count("--repeats",
                 "Runs of each combination of settings (default: 3 with lists). Depths, distances, widths, sizes, "
                 "--threads, --batch, --io, --isa and --kv take lists, as in --io-depth 4,8,16",
                 repeats_, 1, 1000)
      .short_name = "-r";
}

void BenchSweep::take_lists(Flag& flag) {
  flag.set = [this, name = flag.name, set = flag.set](const std::string& text) {
    Axis axis{name, {}, set};
    for (std::size_t begin = 0; begin <= text.size();) {
      const std::size_t end = std::min(text.find(',', begin), text.size());
      set(axis.values.emplace_back(trim(std::string_view(text).substr(begin, end - begin))));
      begin = end + 1;
    }
    std::erase_if(axes_, [&](const Axis& earlier) { return earlier.flag == name; });
    if (axis.values.size() > 1) axes_.push_back(std::move(axis));
  };
}

std::vector<BenchSweep::Row> BenchSweep::combinations(EngineFlags& engine, Console& console) const {
  std::size_t count = 1;
  for (const Axis& axis : axes_) {
    count *= axis.values.size();
    if (count > most_combinations)
      throw UsageError(fmt::format("the lists make more than {} combinations; sweep fewer at once", most_combinations));
  }
  // An automatic budget would differ from run to run.
  engine.options.budget_bytes = plan(engine.model, engine.resolve(console)).budget_bytes;
  Console unheard;
  unheard.silence();
  std::vector<Row> rows(count);
  for (std::size_t index = 0; index < count; ++index) {
    Row& row = rows[index];
    std::size_t period = count;
    for (const Axis& axis : axes_) {
      period /= axis.values.size();
      axis.set(row.values.emplace_back(axis.values[index / period % axis.values.size()]));
    }
    row.options = engine.resolve(unheard);
    row.options.on_note = nullptr;
    row.options.on_load = nullptr;
    check_budget(plan(engine.model, row.options));
  }
  return rows;
}

void BenchSweep::run(EngineFlags& engine, const engine::Description& description, measure::Workload workload,
                     bool as_json, const Interrupt& interrupt, Console& console) const {
  if (!engine.stats_file.empty() || !engine.options.pipeline.trace_file.empty())
    throw UsageError("--stats-json and --trace describe one run, so they cannot go with lists or --repeats");
  if (workload.tokens < 2) throw UsageError("comparing speeds needs -n 2 or more");
  std::vector<Row> rows = combinations(engine, console);
  const std::size_t total = rows.size() * (repeats_ > 0 ? repeats_ : usual_repeats);
  const Progress progress = console.progress("running", Console::Unit::items);
  const auto run_once = [&](const Row& row) {
    return measure::run_trial(engine.model, row.options, workload, interrupt.token());
  };

  // The first run after a pause finds the drive's cache and fresh memory slower, so it is not counted. The rest go
  // round, so that a machine that drifts favours no row.
  try {
    run_once(rows.front());
    for (std::size_t done = 0; done < total; progress(++done, total)) {
      Row& row = rows[done % rows.size()];
      row.runs.push_back(run_once(row));
    }
  } catch (const Error& error) {
    std::erase_if(rows, [](const Row& row) { return row.runs.empty(); });
    if (error.code() == ErrorCode::cancelled && !rows.empty() && !as_json) print(rows, console);
    throw;
  }

  const Row& widest =
      *std::ranges::max_element(rows, {}, [](const Row& row) { return row.runs.front().after.pipeline.threads; });
  PipelineOptions unhindered = widest.options.pipeline;
  unhindered.io_limit_bytes_per_s = 0;
  measure::Limits limits =
      measure::measure_limits(description, widest.runs.front().memory, unhindered, interrupt.token());
  for (const Row& row : rows) {
    for (const Evidence& each : row.runs) limits.raise_to(each);
  }
  for (Row& row : rows) {
    std::vector<Evidence> by_speed = row.runs;
    std::ranges::sort(by_speed, {}, measure::generation_rate);
    Evidence& middle = by_speed[by_speed.size() / 2];
    middle.machine = measure::machine_facts(limits, description, middle.after.pipeline);
    row.bottleneck = find_bottleneck(middle);
  }
  as_json ? print_json(rows, console) : print(rows, console);
}

void BenchSweep::print(const std::vector<Row>& rows, Console& console) const {
  using measure::Spread;
  std::vector<std::vector<std::string>> table(1);
  table.reserve(rows.size() + 1);
  for (const Axis& axis : axes_) table[0].push_back(axis.flag);
  for (const char* title : {"prompt tok/s", "decode tok/s", "against the first", "waiting", "limited by"})
    table[0].emplace_back(title);
  const Spread baseline(rows.front().decode_rates());
  for (const Row& row : rows) {
    const Spread decode(row.decode_rates());
    std::vector<std::string>& cells = table.emplace_back(row.values);
    cells.push_back(Spread(row.prefill_rates()).text());
    cells.push_back(decode.text());
    cells.push_back(&row == &rows.front() ? "baseline" : decode.gain_over(baseline));
    cells.push_back(fmt::format("{:.0f}%", 100 * Spread(row.waiting_shares()).median));
    cells.push_back(row.bottleneck.cause);
  }
  console.print(measure::format_table(table));
  const std::size_t runs = rows.back().runs.size();
  if (runs > 1) console.print(fmt::format("\nMedians and ranges of {} runs. Ranges that meet are noise.", runs));

  const Row& best =
      *std::ranges::max_element(rows, {}, [](const Row& row) { return Spread(row.decode_rates()).median; });
  std::string flags;
  for (std::size_t i = 0; i < axes_.size(); ++i) flags += fmt::format(" {} {}", axes_[i].flag, best.values[i]);
  if (!flags.empty()) console.print(fmt::format("\nThe fastest was{}.", flags));
  console.print(fmt::format("\n{}\n", best.bottleneck.sentence));
}

void BenchSweep::print_json(const std::vector<Row>& rows, Console& console) const {
  const auto figures = [](const std::vector<double>& each) {
    const measure::Spread spread(each);
    return Json{{"median", spread.median}, {"min", spread.least}, {"max", spread.most}, {"runs", each}};
  };
  Json list = Json::array();
  for (const Row& row : rows) {
    Json settings = Json::object();
    for (std::size_t i = 0; i < axes_.size(); ++i) settings[axes_[i].flag.substr(2)] = row.values[i];
    list.push_back({{"settings", settings},
                    {"prefill_tok_per_s", figures(row.prefill_rates())},
                    {"decode_tok_per_s", figures(row.decode_rates())},
                    {"io_wait_share", figures(row.waiting_shares())},
                    {"limited_by", row.bottleneck.cause},
                    {"bottleneck", row.bottleneck.sentence}});
  }
  console.print_json({{"sweep", list}});
}

}  // namespace waste::cli
