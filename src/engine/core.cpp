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

EngineOptions with_context(EngineOptions options, const Description& description) {
  options.context = description.context_for(options);
  return options;
}

}  // namespace

Core::Core(const std::filesystem::path& path, const EngineOptions& options, const std::stop_token& stop,
           const Environment& environment)
    : description_(path),
      options_(with_context(options, description_)),
      info_(description_.info()),
      files_(description_, options),
      tower_(description_, options),
      allocation_(allocate_or_refuse(description_, tower_, options, environment.probe().memory)),
      tokenizer_(text::has_vocabulary(path) ? std::make_shared<const TokenizerParts>(path) : nullptr),
      end_tokens_(find_end_tokens(*description_.container(), model().end_tokens, model().vocab,
                                  tokenizer_ ? &tokenizer_->vocabulary : nullptr)),
      trunk_on_disk_(description_.trunk(), *description_.container()),
      runtime_(options.pipeline, environment.runtime, options.on_note),
      pipeline_(files_.open_experts(), options.pipeline, allocation_.capacity(plan().batch),
                allocation_.slots_in(allocation_.cache_room_bytes(1)), runtime_.context()),
      stream_(files_.stream_trunk(trunk_on_disk_, pipeline_, runtime_.executor(), allocation_.stream_buffers())),
      governor_(allocation_, pipeline_, environment.probe, environment.probe_interval,
                [this](auto line) { note(line); }),
      counters_(options.sessions),
      steps_({description_.network(), allocation_, runtime_.context(), pipeline_, stream_.get(), trunk_on_disk_,
              governor_, counters_},
             options.sessions),
      snapshots_(inventory().state, options_, plan().snapshot_bytes, open_snapshot_files(),
                 [this](auto line) { note(line); }),
      queue_(options.sessions, [this](auto sequences) { steps_.run_generation_step(sequences); }) {
  for (const std::string& line : runtime_.notes()) note(line);
  for (const std::string& line :
       opening_notes(options_, info_, plan(), inventory().state, pipeline_.stats().direct_io)) {
    note(line);
  }
  load(stop);
}

std::optional<SnapshotFiles> Core::open_snapshot_files() const {
  if (options_.state_dir.empty()) return std::nullopt;
  const std::string rounding = fmt::format(
      "{}-{}-{}", kernels::isa_name(runtime_.isa()),
      steps_.prompt_arithmetic() == kernels::Arithmetic::matmul ? "matmul" : "matvec", options_.kv_f16 ? "f16" : "f32");
  return SnapshotFiles(options_, fingerprint(), rounding, files_.snapshots_valid_from());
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
  const std::uint64_t total =
      trunk.resident_bytes() + std::min(usage.size(), pipeline_.slot_limit()) * info_.record_bytes;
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
