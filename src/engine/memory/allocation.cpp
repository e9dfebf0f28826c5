#include "engine/memory/allocation.hpp"

#include <algorithm>

#include "engine/load/table_reader.hpp"
#include "engine/runtime.hpp"
#include "grammar/matcher.hpp"
#include "model/forward_pass.hpp"
#include "support/fail.hpp"
#include "text/sampler.hpp"
#include "text/vocabulary_files.hpp"

namespace waste::engine {
namespace {

/// Code, libraries, the manifest, codebooks as they are read, and the allocator's slack.
constexpr std::uint64_t program_bytes = 32 * mib;
/// A position's token and key, in the session and in the copies made while a prompt replaces another.
constexpr std::uint64_t bookkeeping_bytes_per_position = 48;
constexpr std::size_t least_automatic_batch = 16;
/// Beyond this a pass over the experts is a small part of a step even on K3.
constexpr std::size_t most_automatic_batch = 8192;
constexpr std::size_t least_stream_buffers = 2;
constexpr std::size_t most_stream_buffers = 48;
constexpr std::size_t snapshots_per_session = 8;
/// For a model whose config does not give its own.
constexpr std::size_t assumed_trained_context = 131072;
constexpr std::size_t most_context = std::size_t{1} << 30;
/// A route's entries in the pass and the pipeline, which stay once they have been touched.
constexpr std::uint64_t bytes_per_route = 32;

std::size_t checked(const char* name, std::size_t value, std::size_t most) {
  if (value < 1 || value > most)
    fail(ErrorCode::invalid_argument, "{} must be from 1 to {}, not {}", name, most, value);
  return value;
}

std::size_t longest_context(const model::ModelSpec& model) {
  return std::min(model.trained_context > 0 ? model.trained_context : assumed_trained_context, most_context);
}

/// Leaves a quarter of RAM, and some of what is free now, to everything else: paging costs far more than misses.
std::uint64_t automatic_budget(const io::MemoryStatus& memory, std::uint64_t if_unknown) {
  if (memory.usable_bytes == 0) return if_unknown;
  return std::min(memory.usable_bytes / 4 * 3, memory.available_bytes / 8 * 7);
}

}  // namespace

void require_floor(const MemoryPlan& plan) {
  if (plan.budget_bytes >= plan.floor_bytes) return;
  fail(ErrorCode::out_of_memory,
       "a budget of {} is below this model's floor of {} ({} bytes); raise --budget or lower --ctx",
       format_size(plan.budget_bytes), format_size(plan.floor_bytes), plan.floor_bytes);
}

Allocation::Allocation(Description& description, const model::Tower* tower, const EngineOptions& options,
                       const io::MemoryStatus& memory)
    : network_(description.network()),
      shape_(description.expert_shape()),
      pipeline_(options.pipeline),
      isa_(choose_isa(options.pipeline)),
      workers_(choose_threads(options.pipeline)),
      sessions_(checked("the number of sessions", options.sessions, max_sessions)),
      kv_f16_(options.kv_f16),
      planned_context_(checked("the context", description.context_for(options), most_context)),
      longest_context_(options.context == 0 ? longest_context(description.model()) : planned_context_),
      least_prompt_rows_(std::min(
          {options.batch > 0 ? options.batch : least_automatic_batch, least_automatic_batch, planned_context_})),
      experts_(footprint(1)),
      most_cache_bytes_(shape_.total_experts() * experts_.slot_bytes) {
  plan_.context = planned_context_;
  plan_.batch = options.batch > 0 ? std::min(options.batch, longest_context_) : least_prompt_rows_;
  plan_.physical_ram_bytes = memory.physical_bytes;
  plan_.usable_ram_bytes = memory.usable_bytes;
  plan_.token_expert_bytes = shape_.bank_experts.size() * shape_.top_k * shape_.record_bytes;
  plan_.min_expert_cache_bytes = experts_.min_slots * experts_.slot_bytes;
  most_cache_bytes_ = std::max(plan_.min_expert_cache_bytes,
                               std::min(most_cache_bytes_, options.pipeline.cache_bytes.value_or(most_cache_bytes_)));

  plan_.state_bytes = sessions_ * (planned_state_bytes() + network_.spec().vocab * text::Sampler::bytes_per_logit);
  plan_.scratch_bytes = program_bytes + options.host_bytes + runtime_bytes(options.pipeline);
  plan_.scratch_bytes += 2 * TableReader::bytes(network_, description.trunk().binding());  // for steps and for prompts
  if (const auto* container = description.container()) {
    const std::uint64_t vocabulary_bytes = text::vocabulary_peak_bytes(container->directory());
    if (vocabulary_bytes > 0) {
      plan_.scratch_bytes += vocabulary_bytes + network_.spec().vocab * grammar::Compiler::bytes_per_token;
    }
  }
  if (options.draft > max_draft) {
    fail(ErrorCode::invalid_argument, "a draft can have at most {} tokens, not {}", max_draft, *options.draft);
  }

  if (tower != nullptr) {
    // Two images' rows for the prompt that is being encoded, and a paused image in each other session.
    const std::uint64_t rows_bytes = options.image_patches / 4 * network_.spec().hidden * sizeof(float);
    plan_.vision_bytes = tower->working_bytes(nullptr, isa_, workers_) + 2 * rows_bytes +
                         (sessions_ - 1) * (rows_bytes + tower->paused_bytes());
  }

  TrunkPlacement& trunk = description.trunk();
  plan_.trunk_bytes = trunk.resident_bytes();
  trunk.keep_at_most(0);
  stream_buffer_bytes_ = pipeline::TrunkStream::buffer_bytes(trunk.largest_extent_bytes());

  const std::uint64_t base = plan_.state_bytes + plan_.scratch_bytes + step_bytes(plan_.batch);
  plan_.resident_floor_bytes = base + plan_.trunk_bytes + working_cache_bytes();
  plan_.floor_bytes =
      std::min(plan_.resident_floor_bytes, base + trunk.resident_bytes() + least_stream_buffers * stream_buffer_bytes_ +
                                               plan_.min_expert_cache_bytes);
  plan_.recommended_bytes = plan_.resident_floor_bytes +
                            std::min(3 * plan_.token_expert_bytes, most_cache_bytes_ - working_cache_bytes()) +
                            plan_.vision_bytes;

  plan_.budget_bytes = options.budget_bytes > 0
                           ? options.budget_bytes
                           : std::max(plan_.floor_bytes, automatic_budget(memory, plan_.recommended_bytes));
  share_spare(plan_.budget_bytes >= plan_.resident_floor_bytes ? keep_trunk(trunk) : stream_trunk(trunk, options),
              options);
  if (longest_context_ > planned_context_) lengthen_context(options);
}

void Allocation::share_spare(std::uint64_t spare, const EngineOptions& options) {
  if (stream_buffers_ == 0) {
    spare -= allow_guesses(spare / 2);
    spare -= grow_batch(spare / 3, options);
  }
  if (keeps_snapshots(options)) {
    const std::uint64_t full_state = model::State::bytes(network_.inventory().state, plan_.context, options.kv_f16);
    plan_.snapshot_bytes = stream_buffers_ > 0 ? spare : std::max(spare / 8, std::min(spare / 2, full_state));
    plan_.snapshot_bytes = std::min(plan_.snapshot_bytes, snapshots_per_session * sessions_ * full_state);
    spare -= plan_.snapshot_bytes;
  }

  // An automatic budget stops growing when the whole model, large images and every session's context fit.
  if (options.budget_bytes == 0) {
    const std::uint64_t contexts_bytes = sessions_ * (state_bytes(longest_context_) - planned_state_bytes());
    const std::uint64_t enough = most_cache_bytes_ + 4 * plan_.vision_bytes + other_prompts_bytes() + contexts_bytes;
    const std::uint64_t surplus = spare - std::min(spare, enough - plan_.expert_cache_bytes);
    plan_.budget_bytes -= surplus;
    spare -= surplus;
  }

  plan_.scratch_bytes += step_bytes(plan_.batch) + stream_buffers_ * stream_buffer_bytes_;
  const std::uint64_t cache_room = plan_.expert_cache_bytes + spare;
  plan_.expert_cache_bytes = slots_in(cache_room) * experts_.slot_bytes;
  spare_bytes_ = cache_room - plan_.min_expert_cache_bytes + prompt_bytes(plan_.batch) - planned_prompt_bytes();
  pool_bytes_ = plan_.min_expert_cache_bytes + spare_bytes_ + plan_.snapshot_bytes + batch_scratch_bytes(plan_.batch) +
                sessions_ * (planned_state_bytes() + planned_prompt_bytes());
}

void Allocation::lengthen_context(const EngineOptions& options) {
  const std::uint64_t needed_beside = working_cache_bytes() - plan_.min_expert_cache_bytes + image_room_bytes_ +
                                      prompt_bytes(plan_.batch) - planned_prompt_bytes();
  const std::uint64_t room = spare_bytes_ - std::min(spare_bytes_, needed_beside);
  for (std::size_t too_long = longest_context_ + 1; plan_.context + 1 < too_long;) {
    const std::size_t context = (plan_.context + too_long) / 2;
    (state_bytes(context) - planned_state_bytes() <= room ? plan_.context : too_long) = context;
  }
  if (plan_.context < longest_context_) plan_.context = std::max(planned_context_, plan_.context / 256 * 256);
  plan_.context_bytes = state_bytes(plan_.context) - planned_state_bytes();
  // A state that can be rewound serves its conversation's next turn by itself; the other kind needs a snapshot.
  if (keeps_snapshots(options) && !network_.inventory().state.can_rewind()) snapshot_borrowing_bytes_ = room / 2;
}

pipeline::Footprint Allocation::footprint(std::size_t batch) const {
  return pipeline::Pipeline::footprint(shape_, pipeline_, capacity(batch), isa_, workers_);
}

std::uint64_t Allocation::state_bytes(std::size_t positions) const {
  const model::StateShape& shape = network_.inventory().state;
  const auto exactly = [&](std::size_t count) { return model::State::bytes(shape, count, kv_f16_); };
  // Until the caches are full, each begins and ends inside a page.
  std::uint64_t partly_used_pages = 0;
  for (const auto* kind : {&shape.rings, &shape.caches}) {
    for (const model::Caches& caches : *kind) partly_used_pages += caches.count * 2 * (4 * kib);
  }
  return std::min<std::uint64_t>(exactly(positions) + partly_used_pages, exactly(longest_context_)) +
         positions * bookkeeping_bytes_per_position;
}

std::uint64_t Allocation::prompt_bytes(std::size_t rows) const {
  return model::ForwardPass::stream_bytes(network_, rows) + rows * sizeof(model::Position);
}

std::uint64_t Allocation::scratch_bytes(std::size_t batch) const {
  return model::ForwardPass::bytes(network_, isa_, pass_rows(batch), workers_) + footprint(batch).working_bytes;
}

std::uint64_t Allocation::batch_scratch_bytes(std::size_t rows) const {
  const std::uint64_t staying = scratch_bytes(1) + (plan_.batch - 1) * shape_.top_k * bytes_per_route;
  return std::max(scratch_bytes(rows), staying) - staying;
}

std::uint64_t Allocation::step_bytes(std::size_t batch) const {
  const std::uint64_t logits_bytes =
      (logit_rows() + sessions_ * session_rows()) * network_.spec().vocab * sizeof(float);
  const std::uint64_t logs_bytes =
      guess_rows_ > 0 ? sessions_ * model::State::log_bytes(network_.inventory().state) : 0;
  return scratch_bytes(batch) + logits_bytes + logs_bytes + prompt_bytes(generation_rows()) + prompt_bytes(batch) +
         (sessions_ - 1) * planned_prompt_bytes();
}

std::uint64_t Allocation::other_prompts_bytes() const {
  return (sessions_ - 1) * (prompt_bytes(plan_.batch) - planned_prompt_bytes());
}

std::uint64_t Allocation::working_cache_bytes() const {
  return std::clamp(2 * shape_.top_k * experts_.slot_bytes, plan_.min_expert_cache_bytes, most_cache_bytes_);
}

std::uint64_t Allocation::keep_trunk(TrunkPlacement& trunk) {
  trunk.keep_at_most(plan_.trunk_bytes);
  plan_.expert_cache_bytes = working_cache_bytes();
  const std::uint64_t spare = plan_.budget_bytes - plan_.resident_floor_bytes;
  return spare - hold_for_images(spare);
}

std::uint64_t Allocation::stream_trunk(TrunkPlacement& trunk, const EngineOptions& options) {
  std::uint64_t spare = std::max(plan_.budget_bytes, plan_.floor_bytes) - plan_.floor_bytes;
  // A byte of trunk saves a read at every step, which no cached expert does. So the rest get only what overlap needs.
  const std::uint64_t more_cache = std::min(spare / 2, working_cache_bytes() - plan_.min_expert_cache_bytes);
  plan_.expert_cache_bytes = plan_.min_expert_cache_bytes + more_cache;
  spare -= more_cache;
  spare -= hold_for_images(spare / 2);
  const std::size_t more_buffers =
      std::min<std::uint64_t>(spare / 8 / stream_buffer_bytes_, most_stream_buffers - least_stream_buffers);
  stream_buffers_ = least_stream_buffers + more_buffers;
  spare -= more_buffers * stream_buffer_bytes_;
  spare -= allow_guesses(spare / 8);
  spare -= grow_batch(spare / 8, options);
  const std::uint64_t for_snapshots = keeps_snapshots(options) ? spare / 8 : 0;

  const std::uint64_t least_trunk_bytes = trunk.resident_bytes();
  trunk.keep_at_most(spare - for_snapshots);
  plan_.streamed_trunk_bytes = trunk.streamed_bytes();
  return spare - (trunk.resident_bytes() - least_trunk_bytes);
}

std::uint64_t Allocation::hold_for_images(std::uint64_t most_bytes) {
  image_room_bytes_ = plan_.vision_bytes <= most_bytes ? plan_.vision_bytes : 0;
  plan_.expert_cache_bytes += image_room_bytes_;
  return image_room_bytes_;
}

std::uint64_t Allocation::allow_guesses(std::uint64_t most_bytes) {
  const std::uint64_t before = step_bytes(plan_.batch);
  guess_rows_ = model::most_tentative_rows;
  while (step_bytes(plan_.batch) - before > most_bytes) --guess_rows_;
  return step_bytes(plan_.batch) - before;
}

std::uint64_t Allocation::grow_batch(std::uint64_t most_bytes, const EngineOptions& options) {
  if (options.batch > 0) return 0;
  const std::uint64_t before = step_bytes(plan_.batch);
  for (std::size_t too_many = std::min(longest_context_, most_automatic_batch) + 1; plan_.batch + 1 < too_many;) {
    const std::size_t batch = (plan_.batch + too_many) / 2;
    (step_bytes(batch) - before <= most_bytes ? plan_.batch : too_many) = batch;
  }
  return step_bytes(plan_.batch) - before;
}

std::size_t Allocation::slots_beside(std::uint64_t lent_bytes) const {
  return slots_in(std::max(pool_bytes_ - std::min(pool_bytes_, lent_bytes), plan_.min_expert_cache_bytes));
}

std::size_t Allocation::slots_in(std::uint64_t room_bytes) const {
  return experts_.slot_bytes == 0 ? 0 : std::min(room_bytes, most_cache_bytes_) / experts_.slot_bytes;
}

}  // namespace waste::engine
