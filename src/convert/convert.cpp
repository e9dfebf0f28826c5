#include "convert/convert.hpp"

#include <array>
#include <future>

#include "container/codebooks.hpp"
#include "convert/job.hpp"
#include "convert/read_ahead.hpp"
#include "convert/step_writer.hpp"
#include "convert/stopwatch.hpp"
#include "convert/workers.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

/// Resuming inside a layer, its experts need the codebooks that the earlier run fitted.
void restore_layer_codebooks(Job& job) {
  const auto steps = job.remaining();
  if (steps.empty() || steps[0].kind != Step::Kind::experts || job.encoder.sample_weights() == 0) return;
  const kernels::ExpertFormat& format = job.manifest.record.format;
  const container::File file(job.output.path() / container::codebooks_file);
  std::vector<std::byte> block(container::codebook_block_bytes(format));
  file.read(container::codebook_block_offset(format, *steps[0].bank), block);
  job.encoder.restore_codebooks(container::decode_codebooks(format, *steps[0].bank, block, file.path().string()));
}

/// Encodes each step while the next are read and the last is written. Returns expert weights per second.
double run_steps(Job& job, StepWriter& writer) {
  ReadAhead reader(job.checkpoint, job.remaining(), job.source.downloads());
  ProgressCounter progress(job.steps, job.journal.steps_done, job.options.on_progress);
  std::array<std::vector<std::byte>, 2> buffers;
  std::future<void> writing;
  Stopwatch expert_time;
  std::uint64_t expert_weights = 0;
  Journal journal = job.journal;
  for (const Step& step : job.remaining()) {
    progress.report(step);
    std::vector<std::byte>& bytes = buffers[journal.steps_done % buffers.size()];
    const checkpoint::FetchedBlocks& fetched = reader.next();
    (step.phase() == Phase::trunk ? journal.trunk : journal.experts) += job.encoder.encode(step, fetched, bytes);
    for (const ShardUse& use : job.shards) {
      std::uint32_t& crc = journal.shards[use.shard->file].crc;
      crc = fetched.checksum(use.index, crc);
    }
    ++journal.steps_done;
    if (writing.valid()) writing.get();
    writing = std::async(std::launch::async, [&writer, &bytes, journal] { writer.write(bytes, journal); });
    if (step.kind == Step::Kind::trunk) expert_time = {};
    if (step.kind == Step::Kind::experts) expert_weights += step.weights();
    progress.finish(step);
  }
  if (writing.valid()) writing.get();
  return expert_weights == 0 ? 0 : static_cast<double>(expert_weights) / expert_time.seconds();
}

void require_space(const Job& job) {
  const auto [needed_bytes, free_bytes] = job.space();
  if (needed_bytes <= free_bytes) return;
  const bool could_reclaim = !job.options.reclaim && !checkpoint::is_hub_name(job.options.source);
  fail(ErrorCode::io, "{} needs {} but its drive has {} free; make room{}", job.output.path().string(),
       format_size(needed_bytes), format_size(free_bytes), could_reclaim ? ", or see --reclaim" : "");
}

}  // namespace

Report convert(const Options& options) {
  const Stopwatch time;
  Report report;
  with_workers(options.threads, [&] {
    Job job(options);
    require_space(job);
    throw_if_stopped(options.stop);
    report.resumed = job.journal.steps_done > 0;
    if (report.resumed) job.options.on_note("resuming the unfinished conversion in " + options.output.string());

    StepWriter writer(job);
    restore_layer_codebooks(job);
    try {
      report.weights_per_s = run_steps(job, writer);
    } catch (const Error&) {
      writer.commit();
      throw;
    }
    writer.publish();

    report.architecture = job.manifest.architecture;
    report.format = container::format_label(options.format);
    report.container_bytes = job.manifest.total_bytes();
    report.reclaimed_bytes = writer.reclaimed_bytes();
    report.expert_error = writer.journal().experts.relative();
    report.trunk_error = writer.journal().trunk.relative();
  });
  report.seconds = time.seconds();
  return report;
}

}  // namespace waste::convert
