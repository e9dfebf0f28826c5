#include "cli/inference/reference_model.hpp"

#include <algorithm>

#include "cli/inference/perplexity.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::cli {

EngineOptions share_with_reference(EngineFlags& flags, const std::filesystem::path& reference) {
  const std::size_t vocab = describe(flags.model).vocab;
  if (const std::size_t other = describe(reference).vocab; other != vocab) {
    fail(ErrorCode::invalid_argument, "{} has {} tokens and {} has {}; --against takes another conversion of one model",
         flags.model.string(), vocab, reference.string(), other);
  }
  EngineOptions options = flags.planned();
  const MemoryPlan own = plan(flags.model, options);
  options.context = own.context;
  options.host_bytes = 0;
  options.mirrors.clear();
  options.usage_file.clear();
  options.state_dir.clear();
  options.pipeline.trace_file.clear();
  const MemoryPlan theirs = plan(reference, options);

  const std::uint64_t logits_bytes = Scorer::reference_bytes(own.context, vocab);
  const std::uint64_t floor = own.floor_bytes + theirs.floor_bytes + logits_bytes;
  const std::uint64_t budget =
      options.budget_bytes > 0 ? options.budget_bytes : std::max({own.budget_bytes, theirs.budget_bytes, floor});
  if (budget < floor) {
    fail(ErrorCode::out_of_memory,
         "a budget of {} is below the {} that both models need; raise --budget or lower --ctx", format_size(budget),
         format_size(floor));
  }
  const std::uint64_t spare = (budget - floor) / 2;
  flags.options.budget_bytes = own.floor_bytes + spare;
  options.budget_bytes = theirs.floor_bytes + spare;
  return options;
}

}  // namespace waste::cli
