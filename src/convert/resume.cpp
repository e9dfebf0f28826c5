#include "convert/resume.hpp"

#include "convert/workers.hpp"

namespace waste::convert {
namespace {

/// What the journal would have as a shard's CRC after `steps`.
std::uint32_t checksum_reads(const Job& job, std::span<const Step> steps, std::size_t shard) {
  checkpoint::FetchedBlocks fetched(job.checkpoint);
  std::uint32_t crc = 0;
  for (const Step& step : steps) {
    throw_if_stopped(job.options.stop);
    std::vector<checkpoint::Block> blocks = step.blocks;
    std::erase_if(blocks, [&](const checkpoint::Block& block) { return !block.lies_in(shard); });
    fetched.fetch(blocks);
    crc = fetched.checksum(shard, crc);
  }
  return crc;
}

}  // namespace

std::string obstacle_to_resuming(const Job& job, const Journal& earlier) {
  if (earlier.settings != job.journal.settings) return "it was begun with " + earlier.settings;
  if (earlier.layout != job.journal.layout || earlier.steps_done > job.steps.size()) {
    return "it was begun from another checkpoint or config";
  }
  if (job.output.holds_container() && earlier.steps_done < job.steps.size() && !earlier.replaces) {
    return "a finished container has been put in its place";
  }
  const auto done = std::span(job.steps).first(earlier.steps_done);
  for (const ShardUse& use : job.shards) {
    const auto seen = earlier.shards.find(use.shard->file);
    if (seen == earlier.shards.end()) return "it was begun from other shards";
    if (seen->second.info == use.shard->info || seen->second.crc == checksum_reads(job, done, use.index)) continue;
    return job.source.get().name_of(use.shard->file) + " has changed since it began";
  }
  return {};
}

void take_up(Job& job, const Journal& earlier) {
  Journal& journal = job.journal;
  journal.replaces = earlier.replaces && !job.output.replacement().has_happened();
  for (auto& [file, seen] : journal.shards) seen.crc = earlier.shards.at(file).crc;
  journal.steps_done = earlier.steps_done;
  journal.output_crcs = earlier.output_crcs;
  journal.unchecked = earlier.unchecked;
  for (std::size_t index = earlier.output_crcs.size(); index < earlier.steps_done; ++index) {
    if (job.steps[index].kind != Step::Kind::experts) journal.unchecked.insert(index);  // records have their own CRCs
  }
  journal.trunk = earlier.trunk;
  journal.experts = earlier.experts;
}

}  // namespace waste::convert
