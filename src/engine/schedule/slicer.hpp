#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "engine/schedule/requests.hpp"

namespace waste::engine {

/// Some rows of one or more prompts, through one sublayer: the unit between which prompts yield.
struct Slice {
  std::size_t sublayer = 0;
  std::vector<SliceShare> shares;
  std::size_t rows = 0;
  double expected_s = 0;            ///< 0 if unknown
  PromptStep* held_back = nullptr;  ///< whose turn it was, if it waits for these to catch up
};

/// Decides which prompts compute next, and how much of them. They share the time equally, so a short one is never
/// stuck behind a long one, and those of like size travel together, so that an expert is read once for all.
/// It reads no clock and takes no lock.
class Slicer {
 public:
  struct Shape {
    std::vector<bool> has_experts;       ///< by sublayer
    std::size_t batch = 1;               ///< the most rows in a slice
    std::size_t experts_per_choice = 1;  ///< a bank's experts ÷ those that a row chooses
  };

  explicit Slicer(Shape shape) : shape_(std::move(shape)) {}

  bool is_finished(const PromptStep& step) const { return step.error || step.sublayer == shape_.has_experts.size(); }
  /// The share of its work that is done.
  double progress(const PromptStep& step) const;

  /// Call before adding `step` to `prompts`.
  static void admit(PromptStep& step, std::span<PromptStep* const> prompts);
  /// `prompts` is not empty, and none is finished. A `limit_s` above 0 is how long the slice should take at most.
  void choose(std::span<PromptStep* const> prompts, double limit_s, Slice& slice) const;
  /// Moves the slice's prompts on.
  void record(const Slice& slice, double seconds) const;

 private:
  bool may_share(const PromptStep& leader, const PromptStep& other, std::size_t rows_so_far) const;
  std::size_t most_rows(std::size_t sublayer, double row_s, double limit_s) const;

  Shape shape_;
};

}  // namespace waste::engine
