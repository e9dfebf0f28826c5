#include "convert/job.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "convert/agreement.hpp"
#include "convert/read_ahead.hpp"
#include "convert/sidecar_trial.hpp"
#include "convert/workers.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

Options with_notes(Options options) {
  if (!options.on_note) options.on_note = [](std::string_view) {};
  return options;
}

std::string describe_settings(const Options& options) {
  return fmt::format("{} experts{} and a {}-bit trunk", container::format_label(options.format),
                     options.recipe == encoder::Recipe::greedy ? " from the greedy encoder" : "", options.trunk_bits);
}

std::uint32_t layout_checksum(const Job& job) {
  const std::string manifest = container::format_manifest(job.manifest);
  std::uint32_t crc = crc32(std::as_bytes(std::span(manifest)));
  for (const Step& step : job.steps) {
    for (const checkpoint::Block& block : step.blocks) {
      const std::array<std::uint64_t, 6> facts{step.blocks.size(),  block.values->shard, block.values->offset,
                                               block.values->bytes, block.first_row,     block.rows};
      crc = crc32(std::as_bytes(std::span(facts)), crc);
    }
  }
  return crc;
}

/// The first of the container's files that is too short to hold what `steps` wrote; empty if there is none.
std::string find_lost_output(const Job& job, std::span<const Step> steps) {
  std::map<std::string_view, std::uint64_t> ends;
  for (const Step& step : steps) {
    for (const Placement& piece : place(step, job.manifest)) {
      ends[piece.file] = std::max(ends[piece.file], piece.offset + piece.bytes);
    }
  }
  for (const auto& [file, end] : ends) {
    std::error_code error;
    if (std::filesystem::file_size(job.output.path() / file, error) < end || error) return std::string(file);
  }
  return {};
}

/// What the journal would have as a shard's CRC after `steps`.
std::uint32_t checksum_reads(const Job& job, std::span<const Step> steps, std::size_t shard) {
  checkpoint::FetchedBlocks fetched(job.checkpoint);
  std::uint32_t crc = 0;
  for (const Step& step : steps) {
    throw_if_stopped(job.options.stop);
    std::vector<checkpoint::Block> blocks = step.blocks;
    std::erase_if(blocks, [&](const checkpoint::Block& block) {
      return block.values->shard != shard && (block.exponents == nullptr || block.exponents->shard != shard);
    });
    fetched.fetch(blocks);
    crc = fetched.checksum(shard, crc);
  }
  return crc;
}

/// Why the work that `earlier` records is not the start of this job; empty if it is. A shard with a new stamp is
/// judged by the bytes already used, so that a checkpoint can be moved and a bad shard fetched again.
std::string obstacle_to_resuming(const Job& job, const Journal& earlier) {
  if (earlier.settings != job.journal.settings) return "it was begun with " + earlier.settings;
  if (earlier.layout != job.journal.layout || earlier.steps_done > job.steps.size()) {
    return "it was begun from another checkpoint or config";
  }
  const auto done = std::span(job.steps).first(earlier.steps_done);
  for (const ShardUse& use : job.shards) {
    const auto seen = earlier.shards.find(use.shard->file);
    if (seen == earlier.shards.end()) return "it was begun from other shards";
    if (seen->second.info == use.shard->info || seen->second.crc == checksum_reads(job, done, use.index)) continue;
    return job.source.get().name_of(use.shard->file) + " has changed since it began";
  }
  const std::string lost = find_lost_output(job, done);
  return lost.empty() ? lost : fmt::format("its {} is missing or cut short", lost);
}

void take_up_earlier_work(Job& job) {
  const auto& earlier = job.output.journal();
  if (!earlier || earlier->steps_done == 0) return;
  const std::string obstacle = obstacle_to_resuming(job, *earlier);
  if (obstacle.empty()) {
    job.journal.steps_done = earlier->steps_done;
    for (auto& [file, seen] : job.journal.shards) seen.crc = earlier->shards.at(file).crc;
    job.journal.trunk = earlier->trunk;
    job.journal.experts = earlier->experts;
    return;
  }
  const bool can_restart = std::ranges::all_of(job.shards, &ShardUse::present);
  if (job.options.force && can_restart) return;
  fail(ErrorCode::io, "cannot resume {}: {}; {}", job.output.path().string(), obstacle,
       can_restart ? "use --force to start again" : "nor can it start again, as --reclaim has deleted shards");
}

bool on_same_drive(const std::filesystem::path& one, const std::filesystem::path& other) {
  struct stat first{};
  struct stat second{};
  return ::stat(one.c_str(), &first) == 0 && ::stat(other.c_str(), &second) == 0 && first.st_dev == second.st_dev;
}

}  // namespace

Job::Job(const Options& given)
    : options(with_notes(given)),
      output(options.output, options.force),
      source(options.source, options.stop, options.on_note),
      model(describe_model(checkpoint::read_config(source.get()), source.get().name_of("config.json"))),
      with_reclaimed(with_reclaimed_shards(source.get(), output)),
      checkpoint(*with_reclaimed),
      manifest(lay_out_container(model, checkpoint, options.format, options.trunk_bits)),
      encoder(manifest, options.recipe, options.stop),
      steps(plan_steps(checkpoint, manifest, model.inventory, options.step_weights, encoder.sample_weights())),
      shards(find_shard_uses(checkpoint, steps)),
      sidecars(make_sidecars(source.get(), model, manifest, !options.without_tokenizer, options.on_note)),
      journal{.settings = describe_settings(options), .layout = layout_checksum(*this)} {
  require_steps_fit(steps, manifest);
  for (ShardUse& use : shards) {
    use.present = source.get().find(use.shard->file).has_value();
    journal.shards[use.shard->file].info = use.shard->info;
  }
  take_up_earlier_work(*this);
  if (options.reclaim) require_reclaimable(options.source, shards);
  try_sidecars(sidecars, model.spec, manifest, source.get(), options.on_note);
  if (std::ranges::all_of(shards, &ShardUse::present))
    require_every_tensor_used(checkpoint, manifest, steps, options.stop);
}

Job::Space Job::space() const {
  const std::filesystem::path drive = output.existing_path();
  const bool regains = options.reclaim && on_same_drive(options.source, drive);
  // Starting afresh deletes what is there, and resuming writes over what the journal does not cover.
  std::uint64_t regained = output.container_bytes();
  std::uint64_t written = 0;
  for (const auto& [file, bytes] : sidecars) written += bytes.size();

  std::uint64_t needed = 0;
  auto next_shard = shards.begin();
  for (std::size_t index = 0; index < steps.size(); ++index) {
    written += output_bytes(steps[index], manifest);
    if (index >= journal.steps_done) needed = std::max(needed, written - std::min(written, regained));
    for (; next_shard != shards.end() && next_shard->last_step == index; ++next_shard) {
      if (regains && next_shard->present) regained += next_shard->shard->info.bytes;
    }
  }
  std::error_code unknown;  // then the largest value is given, and a write finds out
  return {needed, std::filesystem::space(drive, unknown).available};
}

}  // namespace waste::convert
