#include "engine/core.hpp"

#include <algorithm>

#include "engine/load/end_tokens.hpp"
#include "support/fail.hpp"
#include "text/vocabulary_files.hpp"

namespace waste::engine {
namespace {

Allocation allocate_or_refuse(Description& description, const OptionalTower& tower, const EngineOptions& options,
                              const io::MemoryStatus& memory) {
  Allocation allocation(description, tower.if_present(), options, memory);
  require_floor(allocation.plan());
  return allocation;
}

EngineOptions with_context(EngineOptions options, const Description& description) {
  options.context = description.context_for(options);
  return options;
}

}  // namespace

Core::Core(const std::filesystem::path& path, const EngineOptions& options, const std::stop_token& stop,
           const Surroundings& surroundings)
    : description_(path),
      options_(with_context(options, description_)),
      info_(description_.info()),
      files_(description_, options),
      tower_(description_, options),
      allocation_(allocate_or_refuse(description_, tower_, options, surroundings.probe().memory)),
      tokenizer_(text::has_vocabulary(path) ? std::make_shared<const TokenizerParts>(path) : nullptr),
      end_tokens_(find_end_tokens(*description_.container(), model().end_tokens, model().vocab,
                                  tokenizer_ ? &tokenizer_->vocabulary : nullptr)),
      embeddings_(description_.container()->trunk_path()),
      runtime_(options.pipeline, surroundings.runtime, options.on_note),
      pipeline_(files_.open_experts(), host::to_settings(options.pipeline), allocation_.capacity(plan().batch),
                allocation_.slots_in(allocation_.cache_room_bytes(1)), runtime_.context()),
      stream_(files_.stream_trunk(description_.trunk(), pipeline_, runtime_.executor(), allocation_.stream_buffers())),
      forward_(description_.network(), allocation_.step_rows(plan().batch), runtime_.context(), pipeline_,
               stream_.get()),
      logits_(std::max(logit_rows, options.sessions) * model().vocab * sizeof(float)),
      generation_positions_(options.sessions),
      governor_(allocation_, pipeline_, surroundings.probe, surroundings.probe_interval,
                [this](auto line) { note(line); }),
      snapshots_(inventory().state, options_, plan().snapshot_bytes, open_snapshot_files(),
                 [this](auto line) { note(line); }),
      queue_(options.sessions, [this](auto sequences) { run_generation_step(sequences); }) {
  report_placement();
  load(stop);
}

std::optional<SnapshotFiles> Core::open_snapshot_files() const {
  if (options_.state_dir.empty()) return std::nullopt;
  const std::string rounding = fmt::format("{}-{}-{}", kernels::isa_name(runtime_.isa()),
                                           prompt_arithmetic() == kernels::Arithmetic::matmul ? "matmul" : "matvec",
                                           options_.kv_f16 ? "f16" : "f32");
  return SnapshotFiles(options_, fingerprint(), rounding);
}

/// Chosen by the plan and not by a step's size, so that how a prompt is divided changes no result.
kernels::Arithmetic Core::prompt_arithmetic() const {
  return plan().batch > 1 ? kernels::Arithmetic::matmul : kernels::Arithmetic::matvec;
}

void Core::note(std::string_view line) const {
  if (options_.on_note) options_.on_note(line);
}

void Core::report_placement() const {
  for (const std::string& line : runtime_.notes()) note(line);
  if (info_.trained_context > 0 && plan().context > info_.trained_context) {
    note(fmt::format("a context of {} is past the {} positions that this model was trained on; expect nonsense there",
                     plan().context, info_.trained_context));
  }
  if (options_.pipeline.direct_io && info_.expert_bytes > 0 && !pipeline_.counters().direct_io) {
    note("the filesystem refuses direct I/O, so experts are read through the page cache");
  }
  if (plan().usable_ram_bytes > 0 && plan().budget_bytes > plan().usable_ram_bytes / 4 * 3) {
    note(
        fmt::format("a budget of {} is over three quarters of the {} of usable RAM; paging would be far slower than a "
                    "smaller cache",
                    format_size(plan().budget_bytes), format_size(plan().usable_ram_bytes)));
  }
  if (plan().streamed_trunk_bytes > 0) {
    note(
        fmt::format("{} of the trunk does not fit the budget and is read for every token, which takes {:.2f} s at 2 "
                    "GB/s; a budget of {} would hold it all",
                    format_size(plan().streamed_trunk_bytes), static_cast<double>(plan().streamed_trunk_bytes) / 2e9,
                    format_size(plan().resident_floor_bytes)));
  }
  if (options_.snapshots && options_.state_dir.empty() &&
      plan().snapshot_bytes < model::State::bytes(inventory().state, 1, options_.kv_f16)) {
    note(
        "the budget leaves no room for snapshots, so a prompt that parts from the last one is computed from its start");
  }
}

void Core::load(const std::stop_token& stop) {
  model::Trunk& trunk = description_.trunk();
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
    trunk.load(container, io::File(container.trunk_path(), files_.access()), runtime_.executor(), options_.verify,
               progress);
  });
  if (options_.lock_trunk && !trunk.lock())
    note("the trunk could not be pinned in RAM; raise the limit on locked memory (ulimit -l)");

  done_before = trunk.resident_bytes();
  governor_.poll();
  if (!usage.empty()) pipeline_.preload(usage, progress);
  progress(total, total);
}

kernels::Rows Core::logits(std::size_t rows) const {
  return {logits_.as<float>().data(), rows, model().vocab, model().vocab};
}

void Core::embed(Token token, std::span<float> row) {
  description_.trunk().read_row(embeddings_, description_.network().embedding(), static_cast<std::size_t>(token), row);
}

void Core::run_prompt_step(model::ForwardPass::Request request, std::size_t first_logits_row,
                           pipeline::FunctionRef<void(std::size_t, std::span<const float>)> on_logits) {
  const auto start = pipeline::Clock::now();
  const std::size_t rows = request.positions.size();
  request.arithmetic = prompt_arithmetic();
  governor_.make_room_for_batch(rows);

  runtime_.executor().run([&] {
    forward_.run(request);
    for (std::size_t first = first_logits_row; first < rows; first += logit_rows) {
      const kernels::Rows block = logits(std::min(logit_rows, rows - first));
      forward_.logits(first, block, request.cancelled);
      for (std::size_t row = 0; row < block.count; ++row) on_logits(first + row, block[row]);
    }
  });

  const std::lock_guard lock(mutex_);
  stats_.prefill_tokens += rows;
  stats_.prefill_s += pipeline::seconds(pipeline::Clock::now() - start);
}

void Core::run_generation_step(std::span<NextToken* const> sequences) {
  const auto start = pipeline::Clock::now();
  const std::span positions = std::span(generation_positions_).first(sequences.size());
  std::ranges::transform(sequences, positions.begin(), &NextToken::position);
  const auto embed_row = [&](std::size_t row, std::span<float> out) { embed(sequences[row]->token, out); };
  const auto all_cancelled = [&] {
    return std::ranges::all_of(sequences, [](const NextToken* next) { return next->stop.stop_requested(); });
  };
  const auto before_layer = [&](std::size_t) { governor_.poll(); };

  const kernels::Rows out = logits(sequences.size());
  runtime_.executor().run([&] {
    forward_.run({positions, kernels::Arithmetic::matvec, embed_row, all_cancelled, before_layer});
    forward_.logits(0, out, all_cancelled);
  });
  for (std::size_t row = 0; row < out.count; ++row) std::ranges::copy(out[row], sequences[row]->logits.begin());

  const std::lock_guard lock(mutex_);
  stats_.decode_tokens += sequences.size();
  ++stats_.decode_steps;
  stats_.decode_s += pipeline::seconds(pipeline::Clock::now() - start);
}

std::uint64_t Core::fingerprint() const {
  const std::lock_guard lock(mutex_);
  if (!fingerprint_) fingerprint_ = description_.container()->fingerprint();
  return *fingerprint_;
}

std::shared_ptr<void> Core::admit_session() {
  {
    const std::lock_guard lock(mutex_);
    if (sessions_ == options_.sessions) {
      fail(ErrorCode::busy, "all {} of the engine's sessions are in use; raise EngineOptions::sessions", sessions_);
    }
    ++sessions_;
  }
  return {nullptr, [this](void*) {
            const std::lock_guard lock(mutex_);
            --sessions_;
          }};
}

void Core::count(std::uint64_t Stats::* counter, std::uint64_t amount) {
  const std::lock_guard lock(mutex_);
  stats_.*counter += amount;
}

Stats Core::stats() const {
  std::unique_lock lock(mutex_);
  Stats stats = stats_;
  lock.unlock();
  stats.budget_bytes = plan().budget_bytes;
  stats.peak_rss_bytes = io::peak_rss_bytes();
  stats.pipeline = runtime_.stats(pipeline_.counters());
  return stats;
}

std::filesystem::path Core::save_usage() {
  const StepQueue::Turn turn = queue_.take_turn();
  return files_.write_usage(pipeline_.experts_worth_caching());
}

}  // namespace waste::engine
