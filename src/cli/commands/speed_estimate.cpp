#include "cli/commands/speed_estimate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/terminal/interrupt.hpp"
#include "store/prospect.hpp"
#include "support/sizes.hpp"
#include "waste/error.hpp"

namespace waste::cli {
namespace {

constexpr double quick_disk_s = 0.8;
constexpr std::uint64_t test_file_bytes = 128 * mib;
/// Above SATA's limit, and below any NVMe drive's.
constexpr double slow_disk_bytes_per_s = 600.0 * mib;

}  // namespace

std::string format_rate(double bytes_per_s) { return format_size(static_cast<std::uint64_t>(bytes_per_s)) + "/s"; }

std::string format_speed(double tokens_per_s) {
  return fmt::format("{:.{}f}", tokens_per_s, tokens_per_s < 1 ? 2 : (tokens_per_s < 10 ? 1 : 0));
}

void SpeedEstimate::assume_directory(const std::filesystem::path& directory) {
  assumed_directory_ = store::nearest_existing(directory);
}

void SpeedEstimate::declare(Flags& flags) {
  flags.add_switch("--no-estimate", "Do not measure this machine to estimate the speed", skip_);
  flags.add_text("--disk", "DIR",
                 "Time the drive of this directory, with a temporary file (default: where the model is or would go)",
                 directory_);
}

void SpeedEstimate::measure_disk(const engine::Description& description, const PipelineOptions& options,
                                 Console& console) {
  const ModelInfo info = description.info();
  if (info.expert_bytes == 0) return;
  const Interrupt interrupt;
  try {
    disk_ = description.container() != nullptr && directory_.empty()
                ? measure::measure_disk(*description.container(), options, quick_disk_s, interrupt.token())
                : measure::measure_disk_under(directory_.empty() ? assumed_directory_ : directory_,
                                              std::min(test_file_bytes, info.expert_bytes), info.record_bytes, options,
                                              quick_disk_s, interrupt.token());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::io || !directory_.empty()) throw;
    console.note(fmt::format("{}; the estimate leaves out the disk, so give --disk DIR", error.what()));
  }
  interrupt.check();
  if (!disk_ || disk_->direct) return;
  // A file that has just been written is all in the cache. The model's own files are read as a run would read them.
  if ((description.container() == nullptr || !directory_.empty()) && options.io_limit_bytes_per_s == 0) {
    disk_.reset();
    console.note(
        "reads in that directory do not bypass the page cache, so the estimate leaves out the disk; give a --disk DIR "
        "where they do");
  } else {
    console.note("the page cache was not bypassed, so the rate measured may be RAM's and not the disk's");
  }
}

void SpeedEstimate::measure(const engine::Description& description, const MemoryPlan& memory,
                            const PipelineOptions& options, Console& console) {
  estimate_.reset();
  if (skip_ || memory.budget_bytes < memory.floor_bytes) return;
  const bool is_first = !estimator_;
  if (is_first) {
    measure_disk(description, options, console);
    // A model that fits in the processor's caches is timed there.
    estimator_.emplace(options, std::min(measure::token_bytes(memory), memory.budget_bytes / 2));
  }
  estimate_ = estimator_->estimate(description, memory, disk_.value_or(measure::DiskRate{}));

  if (!is_first || !disk_ || estimate_->disk_s == 0) return;
  if (disk_->bytes_per_s < slow_disk_bytes_per_s && estimate_->disk_s > estimate_->compute_s) {
    console.note(
        fmt::format("this disk is slow ({}) and will set the pace; an internal NVMe drive reads 2 GiB/s or more",
                    format_rate(disk_->bytes_per_s)));
  }
}

void SpeedEstimate::add_to(Json& plan) const {
  if (!estimate_) return;
  plan["estimate"] = {{"tok_per_s", estimate_->tokens_per_s},
                      {"cached_tok_per_s", 1 / estimate_->compute_s},
                      {"full_ctx_tok_per_s", estimate_->full_context_tokens_per_s},
                      {"prompt_tok_per_s", estimate_->prompt_tokens_per_s},
                      {"hit_rate", estimate_->hit_rate},
                      {"compute_s", estimate_->compute_s},
                      {"disk_s", estimate_->disk_s},
                      {"disk_bytes_per_s", disk_ ? Json(disk_->bytes_per_s) : Json()},
                      {"disk_direct", disk_ ? Json(disk_->direct) : Json()}};
}

void SpeedEstimate::print(Console& console) const {
  if (!estimate_) return;
  console.print(fmt::format("\nAbout {} tokens a second: each computes for {:.1f} ms",
                            format_speed(estimate_->tokens_per_s), 1e3 * estimate_->compute_s));
  if (estimate_->disk_s > 0) {
    console.print(
        fmt::format(" and reads for {:.1f} ms\n({} at {}; {:.0f}% of its experts are in a cache that has filled)",
                    1e3 * estimate_->disk_s, format_size(static_cast<std::uint64_t>(estimate_->read_bytes)),
                    format_rate(disk_->bytes_per_s), 100 * estimate_->hit_rate));
  }
  console.print(fmt::format(".\nThat is {} with every expert cached, and {} at the end of the context.\n",
                            format_speed(1 / estimate_->compute_s),
                            format_speed(estimate_->full_context_tokens_per_s)));
  console.print(fmt::format("A prompt of {} tokens is read at about {} a second.\n", measure::estimated_prompt_tokens,
                            format_speed(estimate_->prompt_tokens_per_s)));
}

}  // namespace waste::cli
