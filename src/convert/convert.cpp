#include "convert/convert.hpp"

#include <array>
#include <future>

#include "convert/job.hpp"
#include "convert/read_ahead.hpp"
#include "convert/repair.hpp"
#include "convert/space.hpp"
#include "convert/step_writer.hpp"
#include "convert/stopwatch.hpp"
#include "convert/workers.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

/// Calibration keeps what it needs of whole experts in memory.
bool reads_last_output(const Step& step, Step::Kind last) {
  if (step.kind == Step::Kind::header) return true;
  return step.is_calibrated && (step.kind != Step::Kind::experts || last != Step::Kind::experts);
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
  Step::Kind last = Step::Kind::trunk;
  for (const Step& step : job.remaining()) {
    progress.report(step);
    std::vector<std::byte>& bytes = buffers[journal.steps_done % buffers.size()];
    const checkpoint::FetchedBlocks& fetched = reader.next();
    if (reads_last_output(step, last) && writing.valid()) writing.get();
    last = step.kind;
    (step.kind == Step::Kind::trunk ? journal.trunk : journal.experts) +=
        job.encoder.encode(step, fetched, job.destination(), bytes);
    for (const ShardUse& use : job.shards) {
      std::uint32_t& crc = journal.shards[use.shard->file].crc;
      crc = fetched.checksum(use.index, crc);
    }
    journal.output_crcs.push_back(crc32(std::span(bytes).first(output_bytes(step, job.manifest))));
    ++journal.steps_done;
    if (writing.valid()) writing.get();
    writing = std::async(std::launch::async, [&writer, &bytes, journal] { writer.write(bytes, journal); });
    if (step.phase() == Phase::trunk) expert_time = {};
    if (step.encodes_experts()) expert_weights += step.weights();
    progress.finish(step);
  }
  if (writing.valid()) writing.get();
  return expert_weights == 0 ? 0 : static_cast<double>(expert_weights) / expert_time.seconds();
}

std::vector<std::string> large_files(const container::Manifest& manifest) {
  std::vector<std::string> names{std::string(container::trunk_file)};
  if (manifest.codebooks_bytes() > 0) names.emplace_back(container::codebooks_file);
  for (const container::Bank& bank : manifest.banks) names.push_back(bank.file);
  return names;
}

void note_start(const Job& job, const Product& product) {
  const std::string widths = fmt::format("{}-bit experts and {} {}-bit trunk", product.expert_bits,
                                         product.trunk_bits == 8 ? "an" : "a", product.trunk_bits);
  if (job.journal.steps_done > 0) {
    job.options.on_note(
        fmt::format("resuming the unfinished conversion to {} in {}", widths, job.output.path().string()));
  } else if ((!job.options.format && !job.options.as_published) || !job.options.trunk_bits) {
    const double millions = static_cast<double>(model::count_weights(job.model.inventory)) / 1e6;
    const std::string size =
        millions < 999 ? fmt::format("{:.3g} million", millions) : fmt::format("{:.1f} billion", millions / 1e3);
    job.options.on_note(fmt::format("using {} for {} weights; --bits and --trunk-bits choose others", widths, size));
  }
  if (job.journal.steps_done == 0 && !product.cost.empty()) job.options.on_note("these widths cost " + product.cost);
}

}  // namespace

Report convert(const Options& options) {
  const Stopwatch time;
  Report report;
  with_workers(options.threads, [&] {
    OutputDirectory output(options.output, options.force);
    const std::unique_ptr<Job> planned = plan_job(options, output);
    Job& job = *planned;
    require_space(job);
    throw_if_stopped(options.stop);
    report.product = describe_product(job);
    report.resumed = job.journal.steps_done > 0;
    note_start(job, report.product);

    output.begin(job.journal, large_files(job.manifest));
    repair_finished_steps(job);
    StepWriter writer(job);
    if (const auto next = job.remaining();
        !next.empty() && next[0].bank != nullptr && next[0].kind != Step::Kind::codebooks) {
      job.restore_codebooks(*next[0].bank);
    }
    try {
      report.weights_per_s = run_steps(job, writer);
    } catch (const Error&) {
      writer.commit();
      throw;
    }
    writer.publish();

    report.unchecked = job.needed_for_checking();
    report.reclaimed_bytes = writer.reclaimed_bytes();
    report.expert_error = writer.journal().experts.relative();
    report.trunk_error = writer.journal().trunk.relative();
  });
  report.seconds = time.seconds();
  return report;
}

}  // namespace waste::convert
