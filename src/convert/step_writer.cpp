#include "convert/step_writer.hpp"

#include "container/publish.hpp"
#include "support/files.hpp"

namespace waste::convert {

StepWriter::StepWriter(Job& job) : job_(job), journal_(job.journal) {
  job.output.begin(journal_);
  if (can_reclaim()) commit();
}

const container::File& StepWriter::open(std::string_view name) {
  return unsynced_.try_emplace(name, job_.output.path() / name, container::File::Mode::update).first->second;
}

bool StepWriter::can_reclaim() const {
  return job_.options.reclaim && next_shard_ < job_.shards.size() &&
         job_.shards[next_shard_].last_step < journal_.steps_done;
}

void StepWriter::write(std::span<const std::byte> bytes, const Journal& after) {
  const Step& step = job_.steps[journal_.steps_done];
  sound_ = false;
  for (const Placement& piece : place(step, job_.manifest)) {
    open(piece.file).write(piece.offset, bytes.first(piece.bytes));
    bytes = bytes.subspan(piece.bytes);
  }
  sound_ = true;
  journal_ = after;
  if (can_reclaim() || std::chrono::steady_clock::now() - committed_at_ >= job_.options.commit_interval) commit();
}

void StepWriter::commit() {
  if (!sound_) return;
  sound_ = false;
  for (const auto& [name, file] : unsynced_) file.sync();
  unsynced_.clear();
  sync_directory(job_.output.path());
  job_.output.save(journal_);
  for (; can_reclaim(); ++next_shard_) {
    const ShardUse& use = job_.shards[next_shard_];
    if (!use.present) continue;
    reclaim_shard(job_.source.get(), *use.shard, job_.output);
    reclaimed_bytes_ += use.shard->info.bytes;
  }
  committed_at_ = std::chrono::steady_clock::now();
  sound_ = true;
}

void StepWriter::publish() {
  commit();
  for (const ShardUse& use : job_.shards) require_unchanged(job_.source.get(), *use.shard);
  for (const auto& [file, bytes] : job_.sidecars) write_file_atomically(job_.output.path() / file, bytes);
  container::publish(job_.output.path(), job_.manifest, job_.options.stop);
  job_.output.finish();
}

}  // namespace waste::convert
