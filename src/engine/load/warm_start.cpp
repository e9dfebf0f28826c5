#include "engine/load/warm_start.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::engine {

std::vector<pipeline::ExpertId> expert_ids(std::span<const container::ExpertUsage> usage,
                                           const container::Manifest& manifest) {
  std::vector<pipeline::ExpertId> ids;
  ids.reserve(usage.size());
  for (const container::ExpertUsage& each : usage) {
    const auto bank = std::ranges::find(manifest.banks, each.layer, &container::Bank::layer) - manifest.banks.begin();
    ids.push_back({static_cast<std::uint32_t>(bank), static_cast<std::uint32_t>(each.expert)});
  }
  return ids;
}

std::vector<container::ExpertUsage> expert_usage(std::span<const pipeline::CachedExpert> experts,
                                                 const container::Manifest& manifest) {
  std::vector<container::ExpertUsage> usage;
  usage.reserve(experts.size());
  for (const auto& [id, hits] : experts) usage.push_back({manifest.banks[id.bank].layer, id.expert, hits});
  return usage;
}

WarmStart::WarmStart(const container::Container& container, std::uint64_t fingerprint)
    : manifest_(container.manifest()) {
  try {
    file_ = user_cache_dir() / "warm" / fmt::format("{:016x}.waste", fingerprint);
  } catch (const Error&) {
    return;
  }
  earlier_ = container::read_usage(file_, manifest_);
  pending_ = expert_ids(earlier_, manifest_);
}

void WarmStart::preload(pipeline::Pipeline& pipeline, pipeline::FunctionRef<bool(std::uint64_t)> should_yield) {
  if (pending_.empty()) return;
  try {
    pipeline.preload(pending_, [&](std::uint64_t done, std::uint64_t) {
      if (should_yield(done)) throw pipeline::Cancelled();
    });
    pending_ = {};
  } catch (const pipeline::Cancelled&) {  // NOLINT(bugprone-empty-catch): the rest stay pending
  }
}

void WarmStart::save(const std::vector<pipeline::CachedExpert>& used) const {
  if (file_.empty() || used.empty()) return;
  std::map<std::pair<std::size_t, std::size_t>, std::uint64_t> hits;
  for (const container::ExpertUsage& each : earlier_) hits[{each.layer, each.expert}] = each.hits / 2;
  for (const container::ExpertUsage& each : expert_usage(used, manifest_)) hits[{each.layer, each.expert}] += each.hits;
  std::vector<container::ExpertUsage> usage;
  usage.reserve(hits.size());
  for (const auto& [id, count] : hits) {
    const std::uint64_t most = std::numeric_limits<std::uint32_t>::max();
    usage.push_back({id.first, id.second, static_cast<std::uint32_t>(std::min(count, most))});
  }

  // Which experts a user's conversations chose says something of what they were about.
  std::error_code error;
  std::filesystem::create_directories(file_.parent_path(), error);
  std::filesystem::permissions(file_.parent_path(), std::filesystem::perms::owner_all, error);
  if (error) return;
  try {
    if (earlier_.empty()) std::filesystem::remove(file_, error);  // a damaged one would not be replaced
    container::write_usage(file_, usage);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next start is cold, and no more
  }
}

}  // namespace waste::engine
