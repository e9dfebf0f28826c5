#include "convert/step_writer.hpp"

#include "container/checksums.hpp"
#include "container/container.hpp"
#include "container/publish.hpp"
#include "container/sealed_files.hpp"
#include "io/atomic_file.hpp"
#include "support/checksum.hpp"
#include "waste/error.hpp"

namespace waste::convert {

namespace {

/// Whether an earlier run got as far as putting the container in force, and it is still as it was left.
bool is_published(const Job& job) {
  if (job.journal.replaces || !job.output.holds_container()) return false;
  try {
    const container::Container published(job.destination());
    container::check_sealed_files(published.directory(), published.manifest());
    return published.manifest().is_sealed();
  } catch (const Error&) {
    return false;
  }
}

void add_checksums(const Step& step, std::span<const std::byte> stored, container::TrunkChecksums& trunk) {
  for (std::size_t i = 0; i < step.tensors.size(); ++i) {
    const container::TrunkTensor& tensor = *step.tensors[i];
    const auto codes = stored.first(step.blocks[i].rows * tensor.row.code_bytes());
    const auto scales = stored.subspan(codes.size(), step.blocks[i].rows * tensor.row.scale_bytes());
    container::TensorChecksums& checksums = trunk[tensor.name];
    checksums.blocks.resize(container::block_count(tensor));
    container::checksum_rows(tensor, step.blocks[i].first_row, codes, checksums.blocks);
    checksums.scales = crc32(scales, checksums.scales);
    stored = stored.subspan(codes.size() + scales.size());
  }
}

}  // namespace

StepWriter::StepWriter(Job& job) : job_(job), journal_(job.journal), read_back_(job) {
  if (can_reclaim()) commit();
}

const io::File& StepWriter::open(std::string_view name) {
  return unsynced_.try_emplace(name, job_.destination() / name, io::File::Access::update).first->second;
}

bool StepWriter::can_reclaim() const {
  return job_.options.reclaim && next_shard_ < job_.shards.size() &&
         job_.shards[next_shard_].last_step < journal_.steps_done;
}

void StepWriter::require_output_of(const ShardUse& use) {
  std::size_t codebooks = SIZE_MAX;  // the step that the layer's experts are useless without, until it is read
  for (std::size_t index = 0; index <= use.last_step; ++index) {
    const Step& step = job_.steps[index];
    if (!use.feeds(step)) {
      if (step.kind == Step::Kind::codebooks) codebooks = index;
      continue;
    }
    if (step.encodes_experts() && codebooks != SIZE_MAX) read_back_.require(codebooks, journal_);
    codebooks = SIZE_MAX;
    read_back_.require(index, journal_);
  }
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
  io::sync_directory(job_.destination());
  job_.output.save(journal_);
  for (; can_reclaim(); ++next_shard_) {
    const ShardUse& use = job_.shards[next_shard_];
    if (!use.present) continue;
    require_output_of(use);
    reclaim_shard(job_.source.get(), *use.shard, job_.output);
    reclaimed_bytes_ += use.shard->info.bytes;
  }
  committed_at_ = std::chrono::steady_clock::now();
  sound_ = true;
}

void StepWriter::publish() {
  commit();
  for (const ShardUse& use : job_.shards) require_unchanged(job_.source.get(), *use.shard);
  if (!is_published(job_)) seal();
  job_.output.finish(journal_, job_.options.on_note);
}

void StepWriter::seal() {
  // container::publish() reads back the checksums of records that were made whole. It would take the rest as found.
  container::TrunkChecksums trunk;
  for (std::size_t index = 0; index < job_.steps.size(); ++index) {
    const Step& step = job_.steps[index];
    if (step.kind != Step::Kind::experts) add_checksums(step, read_back_.require(index, journal_), trunk);
  }
  for (const auto& [file, bytes] : job_.sidecars) {
    io::write_file_atomically(job_.destination() / file, bytes);
    read_back_.require_file(file, bytes);
  }
  container::publish(
      job_.destination(), job_.manifest, job_.options.stop,
      [&](std::uint64_t done, std::uint64_t total) { job_.options.on_progress(Phase::reading_back, done, total); },
      trunk);
}

}  // namespace waste::convert
