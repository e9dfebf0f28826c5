#pragma once
// Deleting a local checkpoint's shards as the conversion finishes with them.

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "convert/output_directory.hpp"
#include "convert/steps.hpp"

namespace waste::convert {

struct ShardUse {
  const checkpoint::Shard* shard = nullptr;
  std::size_t index = 0;  ///< in Checkpoint::shards()
  std::size_t last_step = 0;
  bool present = true;  ///< false once it is reclaimed

  bool feeds(const Step& step) const;
};

/// The shards that any step reads, in the order that they stop being needed.
std::vector<ShardUse> find_shard_uses(const checkpoint::Checkpoint& checkpoint, std::span<const Step> steps);

/// `source`, in which a shard that the journal's conversion reclaimed still has its size, stamp and header.
std::unique_ptr<checkpoint::Source> with_reclaimed_shards(const checkpoint::Source& source,
                                                          const OutputDirectory& output);

/// Throws unless deleting these shards from `directory` is possible and frees their space.
void require_reclaimable(const std::filesystem::path& directory, std::span<const ShardUse> shards);

/// Throws if the shard is still there but has changed since its header was read.
void require_unchanged(const checkpoint::Source& source, const checkpoint::Shard& shard);

/// Keeps the shard's header in `output`, durably, and then deletes the shard.
void reclaim_shard(const checkpoint::Source& directory, const checkpoint::Shard& shard, const OutputDirectory& output);

}  // namespace waste::convert
