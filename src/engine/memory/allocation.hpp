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

inline bool keeps_snapshots(const EngineOptions& options) { return options.snapshots || !options.state_dir.empty(); }

/// Throws if the budget is below the floor.
void require_floor(const MemoryPlan& plan);

/// Divides a budget. plan() reports this, and the engine allocates by it. The plan is the worst case, in which every
/// session, snapshot and batch is full; what they do not use yet is lent by a MemoryPool, and serves the cache.
class Allocation {
 public:
  /// Also tells the description's trunk what to keep. Throws for an option out of range, but not for a low budget.
  /// `tower` may be null.
  Allocation(Description& description, const model::Tower* tower, const EngineOptions& options,
             const io::MemoryStatus& memory);

  const MemoryPlan& plan() const { return plan_; }
  std::size_t stream_buffers() const { return stream_buffers_; }
  std::uint64_t slot_bytes() const { return experts_.slot_bytes; }
  std::size_t sessions() const { return sessions_; }

  /// The most rows of a generation step, and of one session in it.
  std::size_t generation_rows() const { return sessions_ + guess_rows_; }
  std::size_t session_rows() const { return 1 + guess_rows_; }
  /// The rows whose logits are computed together.
  std::size_t logit_rows() const { return std::max<std::size_t>(16, generation_rows()); }
  pipeline::Capacity capacity(std::size_t batch) const { return {batch, generation_rows()}; }
  std::size_t pass_rows(std::size_t batch) const { return std::max(batch, generation_rows()); }

  /// The size of the cache while the pool has lent that much.
  std::size_t slots_beside(std::uint64_t lent_bytes) const;
  /// What loans may take beyond the plan, all together.
  std::uint64_t spare_bytes() const { return spare_bytes_; }
  /// The part of that which prompts leave for an image.
  std::uint64_t image_room_bytes() const { return image_room_bytes_; }
  /// The part that snapshots may take.
  std::uint64_t snapshot_borrowing_bytes() const { return snapshot_borrowing_bytes_; }

  /// The loans: for a session's state, its prompt on the way through the layers, and the scratch of a slice.
  std::uint64_t state_bytes(std::size_t positions) const;
  std::uint64_t planned_state_bytes() const { return state_bytes(planned_context_); }
  std::uint64_t prompt_bytes(std::size_t rows) const;
  std::size_t least_prompt_rows() const { return least_prompt_rows_; }
  std::uint64_t planned_prompt_bytes() const { return prompt_bytes(least_prompt_rows_); }
  std::uint64_t batch_scratch_bytes(std::size_t rows) const;

 private:
  pipeline::Footprint footprint(std::size_t batch) const;
  std::uint64_t scratch_bytes(std::size_t batch) const;
  /// That, every session's logits, one prompt of `batch` rows and the least for each other session.
  std::uint64_t step_bytes(std::size_t batch) const;
  /// What the other sessions' prompts borrow if they have full batches too.
  std::uint64_t other_prompts_bytes() const;
  std::size_t slots_in(std::uint64_t room_bytes) const;
  /// Room for a layer's experts and the next one's.
  std::uint64_t working_cache_bytes() const;
  /// These place the trunk, and return the bytes that are still spare.
  std::uint64_t keep_trunk(TrunkPlacement& trunk);
  std::uint64_t stream_trunk(TrunkPlacement& trunk, const EngineOptions& options);
  /// These return the bytes that they took. What is held for images serves the cache between them.
  std::uint64_t hold_for_images(std::uint64_t most_bytes);
  std::uint64_t grow_batch(std::uint64_t most_bytes, const EngineOptions& options);
  std::uint64_t allow_guesses(std::uint64_t most_bytes);
  void share_spare(std::uint64_t spare, const EngineOptions& options);
  /// Gives one session whatever the cache can do without, up to the model's own length.
  void lengthen_context(const EngineOptions& options);

  const model::Network& network_;
  pipeline::Shape shape_;
  PipelineOptions pipeline_;
  kernels::Isa isa_;
  std::size_t workers_;
  std::size_t sessions_;
  bool kv_f16_;
  std::size_t planned_context_;  ///< that every session can hold at once
  std::size_t longest_context_;
  std::size_t least_prompt_rows_;
  std::size_t guess_rows_ = 0;
  pipeline::Footprint experts_;
  std::uint64_t most_cache_bytes_;
  std::uint64_t stream_buffer_bytes_ = 0;
  std::size_t stream_buffers_ = 0;
  std::uint64_t pool_bytes_ = 0;  ///< shared by the cache and the loans
  std::uint64_t spare_bytes_ = 0;
  std::uint64_t image_room_bytes_ = 0;
  std::uint64_t snapshot_borrowing_bytes_ = 0;
  MemoryPlan plan_;
};

}  // namespace waste::engine
