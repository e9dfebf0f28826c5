#include <algorithm>
#include <array>

#include "convert/calibration/cost.hpp"
#include "convert/convert.hpp"
#include "convert/job.hpp"
#include "convert/space.hpp"
#include "convert/stopwatch.hpp"
#include "convert/workers.hpp"

namespace waste::convert {
namespace {

constexpr std::size_t trial_weights = std::size_t{4} << 20;

/// The start of a step: enough to time, and little to download.
Step shortened(Step step) {
  step.is_calibrated = false;  // which would need the earlier steps
  if (step.kind == Step::Kind::codebooks) return step;
  const std::size_t unit = step.kind == Step::Kind::experts ? container::matrix_kinds : 1;
  while (step.blocks.size() > unit && step.weights() > trial_weights) step.blocks.resize(step.blocks.size() - unit);
  if (step.kind == Step::Kind::trunk) {
    step.blocks[0].rows = std::min<std::size_t>(step.blocks[0].rows, divide_up(trial_weights, step.blocks[0].cols));
  }
  return step;
}

/// Times the first remaining step of each kind. Reading overlaps encoding, so the slower of the two sets the pace.
double estimate_seconds(Job& job, std::uint64_t read_bytes) {
  // A trial inside a layer needs codebooks, and any take the same time.
  job.encoder.restore_codebooks(
      std::vector<float>(container::matrix_kinds * job.manifest.record.format.codebook_values()));
  checkpoint::FetchedBlocks fetched(job.checkpoint);
  std::vector<std::byte> bytes;
  std::array<double, 4> seconds_per_weight{};
  double read_bytes_per_s = 1;
  double encoding_s = estimate_calibration_seconds(job);
  for (const Step& step : job.remaining()) {
    if (step.kind == Step::Kind::header) continue;
    double& pace = seconds_per_weight[static_cast<std::size_t>(step.kind)];
    if (pace == 0) {
      const Step trial = shortened(step);
      const Stopwatch reading;
      fetched.fetch(trial.blocks);
      const auto size = static_cast<double>(trial.source_bytes());
      read_bytes_per_s = std::max(read_bytes_per_s, size / reading.seconds());
      // The first fit also does work that all later ones share.
      if (step.kind == Step::Kind::codebooks) job.encoder.encode(trial, fetched, job.destination(), bytes);
      const Stopwatch encoding;
      job.encoder.encode(trial, fetched, job.destination(), bytes);
      pace = encoding.seconds() / static_cast<double>(trial.weights());
    }
    encoding_s += pace * static_cast<double>(step.weights());
  }
  return std::max(encoding_s, static_cast<double>(read_bytes) / read_bytes_per_s);
}

}  // namespace

Forecast forecast(const Options& options) {
  Forecast result;
  with_workers(options.threads, [&] {
    OutputDirectory output(options.output, options.force);
    const std::unique_ptr<Job> planned = plan_job(options, output);
    Job& job = *planned;
    const Space space = tightest_space(job);
    result = {.product = describe_product(job),
              .needed_bytes = space.needed_bytes,
              .free_bytes = space.free_bytes,
              .resumes = job.journal.steps_done > 0};
    for (const Step& step : job.remaining()) result.read_bytes += step.source_bytes();
    for (const ShardUse& use : job.shards) {
      if (!job.options.reclaim || !use.present) continue;
      result.reclaim.push_back(use.shard->file);
      result.reclaim_bytes += use.shard->info.bytes;
    }
    result.seconds = estimate_seconds(job, result.read_bytes);
  });
  return result;
}

}  // namespace waste::convert
