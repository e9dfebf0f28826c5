#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "container/container.hpp"
#include "container/usage.hpp"
#include "pipeline/pipeline.hpp"

namespace waste::engine {

/// The experts that this user's earlier runs of a container used most, kept in the user's cache directory in the format
/// of usage.waste. It is only a hint, so nothing about it is ever an error. One caller at a time.
class WarmStart {
 public:
  /// Reads the list, if there is one. `container` must outlive it.
  WarmStart(const container::Container& container, std::uint64_t fingerprint);

  /// The experts still to be preloaded, or already so; 0 once preload() has come to the end.
  std::size_t pending() const { return pending_.size(); }
  /// Fills free slots, best first, until `should_yield`, which is told the bytes read by this call. A later call goes
  /// on.
  void preload(pipeline::Pipeline& pipeline, pipeline::FunctionRef<bool(std::uint64_t)> should_yield);
  /// Writes this run's experts, on top of the earlier runs', which count for half at each restart.
  void save(const std::vector<pipeline::CachedExpert>& used) const;

 private:
  const container::Manifest& manifest_;
  std::filesystem::path file_;  ///< empty if the user has no cache directory
  std::vector<container::ExpertUsage> earlier_;
  std::vector<pipeline::ExpertId> pending_;
};

/// A usage list in the pipeline's terms, and back.
std::vector<pipeline::ExpertId> expert_ids(std::span<const container::ExpertUsage> usage,
                                           const container::Manifest& manifest);
std::vector<container::ExpertUsage> expert_usage(std::span<const pipeline::CachedExpert> experts,
                                                 const container::Manifest& manifest);

}  // namespace waste::engine
