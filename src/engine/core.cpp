#include "engine/core.hpp"

#include <algorithm>

#include "engine/load/end_tokens.hpp"
#include "engine/load/opening_notes.hpp"
#include "model/trunk/loading.hpp"
#include "support/fail.hpp"
#include "text/vocabulary_files.hpp"

namespace waste::engine {
namespace {

Allocation allocate_or_refuse(Description& description, const OptionalTower& tower, const EngineOptions& options,
                              const io::MemoryStatus& memory) {
  Allocation allocation(description, tower.if_present(), options, memory);
  const bool budget_is_fixed = options.budget_bytes > 0 || allocation.plan().streamed_trunk_bytes > 0;
  if (!options.pipeline.trace_file.empty() && budget_is_fixed && options.on_note) {
    options.on_note(
        fmt::format("--trace takes {0} of the budget from the trunk and the cache; add {0} to --budget to trace the "
                    "plan that runs without it",
                    format_size(pipeline::Tracer::default_bytes)));
  }
  require_floor(allocation.plan());
  return allocation;
}

EngineOptions with_context(EngineOptions options, const MemoryPlan& plan) {
  options.context = plan.context;
  return options;
}

/// The longest that opening waits for remembered experts. The rest are read while the engine is idle.
constexpr std::chrono::seconds longest_warm_start(2);
/// A process may be killed, so the list is also saved as it runs.
constexpr std::chrono::minutes remembering_interval(1);

std::uint64_t positions_computed(const Stats& stats) { return stats.prefill_tokens + stats.decode_tokens; }

}  // namespace

Core::Core(const std::filesystem::path& path, const EngineOptions& options, const std::stop_token& stop,
           const Environment& environment)
    : description_(path),
      info_(description_.info()),
      files_(description_, options),
      tower_(description_, options),
      allocation_(allocate_or_refuse(description_, tower_, options, environment.probe().memory)),
      options_(with_context(options, plan())),
      pool_(allocation_.spare_bytes()),
      tokenizer_(text::has_vocabulary(path) ? std::make_shared<const TokenizerParts>(path) : nullptr),
      end_tokens_(find_end_tokens(*description_.container(), model().end_tokens, model().vocab,
                                  tokenizer_ ? &tokenizer_->vocabulary : nullptr)),
      trunk_on_disk_(description_.trunk(), *description_.container()),
      runtime_(options.pipeline, environment.runtime, options.on_note),
      pipeline_(files_.open_experts(), options.pipeline, allocation_.capacity(plan().batch),
                allocation_.slots_beside(0), runtime_.context()),
      stream_(files_.stream_trunk(trunk_on_disk_, pipeline_, runtime_.executor(), allocation_.stream_buffers())),
      governor_(allocation_, pool_, pipeline_, environment.probe, environment.probe_interval,
                [this](auto line) { note(line); }),
      counters_(options.sessions),
      steps_({description_.network(), allocation_, runtime_.context(), pipeline_, stream_.get(), trunk_on_disk_, files_,
              pool_, governor_, counters_},
             options.sessions),
      snapshots_(inventory().state, options.kv_f16, allocation_, pool_, open_snapshot_files(),
                 [this](auto line) { note(line); }),
      queue_(options.sessions, Slicer(steps_.slicing()),
             {[this](auto requests, bool prompts_wait) {
                if (!prompts_wait) steps_.release_scratch();
                steps_.run_generation_step(requests);
              },
              [this](Slice& slice) { steps_.run_slice(slice); }}),
      idle_interval_(std::max(environment.probe_interval, std::chrono::milliseconds(10))) {
  for (const std::string& line : runtime_.notes()) note(line);
  for (const std::string& line :
       opening_notes(options_, info_, plan(), inventory().state, pipeline_.stats().direct_io)) {
    note(line);
  }
  load(stop);
  idle_thread_.emplace(idle_interval_, [this](const std::stop_token& closing) { use_idle_time(closing); });
}

Core::~Core() {
  idle_thread_.reset();
  try {
    if (warm_start_ && positions_computed(counters_.totals()) > remembered_work_) {
      warm_start_->save(pipeline_.experts_worth_caching());
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next start is colder, and no more
  }
}

void Core::make_way(const std::stop_token& stop) {
  if (governor_.has_made_way()) return;
  const StepQueue::Turn turn = queue_.take_turn(stop);
  governor_.poll();
}

void Core::use_idle_time(const std::stop_token& stop) {
  StepQueue::Turn turn = queue_.take_idle_turn(idle_interval_);
  if (!turn) return;
  steps_.release_scratch();
  governor_.poll();
  if (governor_.is_starved()) snapshots_.drop_oldest();
  if (!warm_start_) return;

  // It comes back within a few intervals, so that the machine's memory stays watched.
  const auto now = std::chrono::steady_clock::now();
  warm_start_->preload(pipeline_, [&](std::uint64_t) {
    return stop.stop_requested() || queue_.is_wanted() || std::chrono::steady_clock::now() > now + 4 * idle_interval_;
  });
  const std::uint64_t work = positions_computed(counters_.totals());
  if (work == remembered_work_ || now < next_remembering_) return;
  const std::vector<pipeline::CachedExpert> used = pipeline_.experts_worth_caching();
  turn.reset();
  remembered_work_ = work;
  next_remembering_ = now + remembering_interval;
  warm_start_->save(used);
}

std::unique_ptr<SnapshotFiles> Core::open_snapshot_files() const {
  if (options_.state_dir.empty()) return nullptr;
  const std::string rounding = fmt::format(
      "{}-{}-{}", kernels::isa_name(runtime_.isa()),
      steps_.prompt_arithmetic() == kernels::Arithmetic::matmul ? "matmul" : "matvec", options_.kv_f16 ? "f16" : "f32");
  return std::make_unique<SnapshotFiles>(options_, fingerprint(), rounding, files_.snapshots_valid_from());
}

void Core::note(std::string_view line) const {
  if (options_.on_note) options_.on_note(line);
}

void Core::load(const std::stop_token& stop) {
  const TrunkPlacement& trunk = description_.trunk();
  const std::vector<pipeline::ExpertId> usage = files_.read_usage();
  if (usage.empty() && !options_.usage_file.empty()) {
    note(fmt::format("{} lists no experts to preload", options_.usage_file.string()));
  }
  if (options_.warm_start && options_.usage_file.empty()) warm_start_.emplace(*description_.container(), fingerprint());
  const auto bytes_of = [&](std::size_t experts) {
    return trunk.resident_bytes() + std::min(experts, pipeline_.slot_limit()) * info_.record_bytes;
  };
  const std::uint64_t total = bytes_of(usage.size() + (warm_start_ ? warm_start_->pending() : 0));
  std::uint64_t done_before = 0;
  const auto progress = [&](std::uint64_t done, std::uint64_t) {
    if (stop.stop_requested()) throw pipeline::Cancelled();
    if (options_.on_load) options_.on_load(std::min(total, done_before + done), total);
  };

  const container::Container& container = *description_.container();
  runtime_.executor().run([&] {
    const io::File file(container.trunk_path(), files_.access());
    resident_trunk_ = model::load_trunk(trunk.binding(), container, file, runtime_.executor(), progress);
    trunk_on_disk_.load_checksums(file, runtime_.executor(), options_.verify,
                                  [&] { progress(resident_trunk_.size(), 0); });
  });
  if (options_.lock_trunk && !resident_trunk_.lock())
    note("the trunk could not be pinned in RAM; raise the limit on locked memory (ulimit -l)");

  done_before = trunk.resident_bytes();
  governor_.poll();
  if (!usage.empty()) pipeline_.preload(usage, progress);
  if (warm_start_) {
    done_before = bytes_of(usage.size());
    const auto deadline = std::chrono::steady_clock::now() + longest_warm_start;
    warm_start_->preload(pipeline_, [&](std::uint64_t done) {
      progress(done, 0);
      return std::chrono::steady_clock::now() > deadline;
    });
  }
  progress(total, total);
}

std::uint64_t Core::fingerprint() const {
  const std::lock_guard lock(fingerprint_mutex_);
  if (!fingerprint_) fingerprint_ = description_.container()->fingerprint();
  return *fingerprint_;
}

Stats Core::stats() const {
  Stats stats = counters_.totals();
  stats.budget_bytes = plan().budget_bytes;
  stats.peak_rss_bytes = io::peak_rss_bytes();
  stats.pipeline = pipeline_.stats();
  return stats;
}

std::filesystem::path Core::save_usage() {
  const StepQueue::Turn turn = queue_.take_turn();
  return files_.write_usage(pipeline_.experts_worth_caching());
}

}  // namespace waste::engine
