#include "engine/schedule/slicer.hpp"

#include <algorithm>

#include "model/forward_pass.hpp"
#include "support/sizes.hpp"

namespace waste::engine {
namespace {

/// With fewer rows a product spends more on decoding its weights than on using them.
constexpr std::size_t least_slice_rows = 64;
/// Each slice reads and decodes a whole bank again, so it should bring each expert about this many rows.
constexpr std::size_t least_rows_per_expert = 16;
/// With nobody generating, attention is still cut so that a stop or a new prompt waits no longer than this.
constexpr double idle_slice_s = 1;
/// A prompt takes along another of up to this many times its rows.
constexpr std::size_t most_rider_ratio = 4;

}  // namespace

double Slicer::progress(const PromptStep& step) const {
  return static_cast<double>(step.sublayer * step.rows() + step.row) /
         static_cast<double>(shape_.has_experts.size() * step.rows());
}

void Slicer::admit(PromptStep& step, std::span<PromptStep* const> prompts) {
  step.served_s = prompts.empty() ? 0 : std::ranges::min(prompts, {}, &PromptStep::served_s)->served_s;
}

bool Slicer::may_share(const PromptStep& leader, const PromptStep& other, std::size_t rows_so_far) const {
  return other.rows() <= std::max(most_rider_ratio * leader.rows(), least_slice_rows) &&
         rows_so_far + other.rows() <= shape_.batch;
}

std::size_t Slicer::most_rows(std::size_t sublayer, double row_s, double limit_s) const {
  const bool has_experts = shape_.has_experts[sublayer];
  if (has_experts && limit_s == 0) return shape_.batch;
  const std::size_t least =
      std::max(least_slice_rows, has_experts ? least_rows_per_expert * shape_.experts_per_choice : 0);
  const std::size_t most = has_experts ? shape_.batch : model::ForwardPass::most_dense_rows;
  const double fitting = row_s > 0 ? (limit_s > 0 ? limit_s : idle_slice_s) / row_s : 0;
  return std::max(least, static_cast<std::size_t>(std::min(fitting, static_cast<double>(most))));
}

void Slicer::choose(std::span<PromptStep* const> prompts, double limit_s, Slice& slice) const {
  PromptStep* const due = std::ranges::min(prompts, {}, &PromptStep::served_s);
  // Waiting for another pays if they would then share more sublayers than it has to make up.
  const std::size_t sublayers = shape_.has_experts.size();
  PromptStep* leader = due;
  for (PromptStep* other : prompts) {
    if (other->sublayer < leader->sublayer && due->sublayer - other->sublayer <= sublayers - due->sublayer &&
        due->slices_waited < sublayers && may_share(*due, *other, due->rows())) {
      leader = other;
    }
  }
  slice.held_back = leader != due ? due : nullptr;
  slice.sublayer = leader->sublayer;

  slice.shares.assign(1, {leader, leader->rows() - leader->row});
  std::size_t sharing_rows = leader->rows();
  for (PromptStep* other : prompts) {
    if (other == leader || other->sublayer != slice.sublayer || !may_share(*leader, *other, sharing_rows)) continue;
    slice.shares.push_back({other, other->rows() - other->row});
    sharing_rows += other->rows();
  }

  std::size_t left = 0;
  double row_s = 0;
  for (const SliceShare& share : slice.shares) {
    left += share.rows;
    row_s = std::max(row_s, shape_.has_experts[slice.sublayer] ? share.step->experts_row_s : share.step->dense_row_s);
  }
  slice.rows = divide_up(left, divide_up(left, most_rows(slice.sublayer, row_s, limit_s)));
  slice.expected_s = row_s * static_cast<double>(slice.rows);
  std::size_t room = slice.rows;
  for (SliceShare& share : slice.shares) {
    share.rows = std::min(share.rows, room);
    room -= share.rows;
  }
  std::erase_if(slice.shares, [](const SliceShare& share) { return share.rows == 0; });
}

void Slicer::record(const Slice& slice, double seconds) const {
  constexpr double fade = 0.98;  // remembers a slow kind of layer until it comes again, and forgets a hiccup
  const double row_s = seconds / static_cast<double>(slice.rows);
  if (slice.held_back != nullptr) ++slice.held_back->slices_waited;
  for (const SliceShare& share : slice.shares) {
    PromptStep& step = *share.step;
    step.error = share.error;
    step.served_s += row_s * static_cast<double>(share.rows);
    if (shape_.has_experts[slice.sublayer]) {
      step.experts_row_s = row_s;
    } else {
      step.dense_row_s = std::max(row_s, fade * step.dense_row_s);
    }
    step.row = (step.row + share.rows) % step.rows();
    if (step.row == 0) ++step.sublayer;
  }
}

}  // namespace waste::engine
