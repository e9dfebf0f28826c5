#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "engine/load/description.hpp"
#include "io/system.hpp"
#include "kernels/isa.hpp"
#include "model/tower.hpp"
#include "pipeline/pipeline.hpp"
#include "waste/model.hpp"

namespace waste::engine {

/// Rows whose logits are computed together when every position's are wanted.
inline constexpr std::size_t logit_rows = 16;

inline bool keeps_snapshots(const EngineOptions& options) { return options.snapshots || !options.state_dir.empty(); }

/// Throws if the budget is below the floor.
void require_floor(const MemoryPlan& plan);

/// Divides a budget. plan() reports this, and the engine allocates by it.
class Allocation {
 public:
  /// Also tells the description's trunk what to keep. Throws for an option out of range, but not for a low budget.
  /// `tower` may be null.
  Allocation(Description& description, const model::Tower* tower, const EngineOptions& options,
             const io::MemoryStatus& memory);

  const MemoryPlan& plan() const { return plan_; }
  std::size_t stream_buffers() const { return stream_buffers_; }
  std::uint64_t slot_bytes() const { return experts_.slot_bytes; }
  pipeline::Capacity capacity(std::size_t batch) const { return {batch, sessions_}; }
  std::size_t step_rows(std::size_t batch) const { return std::max(batch, sessions_); }

  /// What the cache and loans from it may take while no step has had more than `batch` rows. Memory planned for a
  /// full batch serves the cache until a prompt needs it.
  std::uint64_t cache_room_bytes(std::size_t batch) const { return pool_bytes_ - step_bytes(batch); }
  std::size_t slots_in(std::uint64_t room_bytes) const;

 private:
  pipeline::Footprint footprint(std::size_t batch) const;
  std::uint64_t step_bytes(std::size_t batch) const;
  /// What paused prompts borrow from the cache while another session's step runs.
  std::uint64_t paused_bytes() const;
  /// Room for a layer's experts and the next one's.
  std::uint64_t working_cache_bytes() const;
  /// These place the trunk, and return the bytes that are still spare.
  std::uint64_t keep_trunk(TrunkPlacement& trunk);
  std::uint64_t stream_trunk(TrunkPlacement& trunk, const EngineOptions& options);
  /// These return the bytes that they took. What is held for images serves the cache between them.
  std::uint64_t hold_for_images(std::uint64_t most_bytes);
  std::uint64_t grow_batch(std::uint64_t most_bytes, const EngineOptions& options);
  void share_spare(std::uint64_t spare, const EngineOptions& options);

  const model::Network& network_;
  pipeline::Shape shape_;
  PipelineOptions pipeline_;
  kernels::Isa isa_;
  std::size_t workers_;
  std::size_t sessions_;
  pipeline::Footprint experts_;
  std::uint64_t most_cache_bytes_;
  std::uint64_t stream_buffer_bytes_ = 0;
  std::size_t stream_buffers_ = 0;
  std::uint64_t pool_bytes_ = 0;  ///< shared by the cache, the steps' working memory and loans
  MemoryPlan plan_;
};

}  // namespace waste::engine
