#include "cli/measure/bottleneck.hpp"

#include <fmt/format.h>

#include "support/sizes.hpp"

namespace waste::measure {
namespace {

/// Shares of the time, and of a measured limit.
constexpr double much_waiting = 0.25;
constexpr double near_limit = 0.7;

std::string disk_remedy(const Evidence& evidence, double disk_share) {
  const PipelineOptions& options = evidence.options;
  const MemoryPlan& memory = evidence.memory;
  if (options.io_limit_bytes_per_s != 0 && disk_share >= near_limit) return "raise --io-limit";
  if (options.serial) return "drop --serial to read while computing";
  if (2 * memory.streamed_trunk_bytes * evidence.decoding.tokens > evidence.decoding.bytes_read) {
    return fmt::format("--budget {}M would keep the trunk in RAM", divide_up(memory.recommended_bytes, mib));
  }
  if (evidence.cache_holds_model)
    return "the cache is still filling, and run --learn makes later runs start with it full";
  const char* more_cache = options.cache_bytes ? "--cache" : "--budget";
  if (disk_share >= near_limit)
    return fmt::format("a larger {} would read less, and --mirror would add a drive", more_cache);
  if (options.prefetch_distance == 0) return "--prefetch-distance 1 would start reads sooner";
  if (evidence.disk.depth > options.io_depth)
    return fmt::format("--io-depth {} would keep it busier", evidence.disk.depth);
  return fmt::format("a larger {} would read less, and --prefetch-distance {} would start reads sooner", more_cache,
                     options.prefetch_distance + 1);
}

std::string compute_remedy(const Evidence& evidence) {
  if (evidence.has_faster_isa) return "--isa auto has faster kernels";
  if (evidence.idle_cores > 0) return "a larger --threads would use the idle cores";
  if (evidence.has_vq_experts) return "convert --format nibble makes experts that compute faster";
  return "--threads can help only on a machine with more cores";
}

}  // namespace

std::string name_bottleneck(const Evidence& evidence) {
  const Decoding& decoding = evidence.decoding;
  if (decoding.tokens == 0) return "Too few tokens were generated to find the bottleneck; raise -n.";

  if (const double waiting = decoding.io_wait_s / decoding.seconds; waiting >= much_waiting) {
    const double disk_share = static_cast<double>(decoding.bytes_read) / decoding.seconds / evidence.disk.bytes_per_s;
    return fmt::format(
        "The disk is the bottleneck (the cores wait {:.0f}% of the time, and reads run at {:.0f}% of its limit): {}.",
        100 * waiting, 100 * disk_share, disk_remedy(evidence, disk_share));
  }
  const double memory_share = evidence.memory_s * decoding.tokens_per_s();
  if (memory_share >= near_limit && evidence.idle_cores == 0) {
    return fmt::format(
        "RAM is the bottleneck (weights move at {:.0f}% of its rate): only fewer bits help, from convert --trunk-bits "
        "and --bits.",
        100 * memory_share);
  }
  return fmt::format("Computing is the bottleneck (weights move at {:.0f}% of RAM's rate): {}.", 100 * memory_share,
                     compute_remedy(evidence));
}

}  // namespace waste::measure
