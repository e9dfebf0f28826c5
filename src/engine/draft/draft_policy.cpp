#include "engine/draft/draft_policy.hpp"

#include <algorithm>

namespace waste::engine {
namespace {

/// Where the chances start: low, since a wrong start costs more than a slow one.
constexpr std::array<double, Draft::grades> first_chances{0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9};
/// A guess must promise this much more speed, which covers the errors of the estimates.
constexpr double least_gain = 1.08;

void move_towards(double& estimate, double sample, double share) { estimate += share * (sample - estimate); }

}  // namespace

DraftPolicy::DraftPolicy(std::optional<std::size_t> setting, bool streams)
    : setting_(setting), chance_(first_chances), usual_row_cost_(streams ? 0.7 : 0.45), row_cost_(usual_row_cost_) {}

std::size_t DraftPolicy::worth_checking(const Draft& draft) const {
  if (setting_) return draft.grade[0] > 0 ? std::min(draft.count, *setting_) : 0;
  // Sessions that share a step have already spread its fixed cost, and all of them wait for an extra row.
  const auto sharers = static_cast<double>(sessions_);
  const double row_cost = row_cost_ * sharers / (1 + row_cost_ * (sharers - 1));
  std::size_t best = 0;
  double best_speed = least_gain;
  double all_right = 1;
  double tokens = 1;
  for (std::size_t count = 1; count <= draft.count; ++count) {
    all_right *= chance_[draft.grade[count - 1]];
    tokens += all_right;
    const double speed = tokens / (1 + row_cost * static_cast<double>(count));
    if (speed <= best_speed) continue;
    best = count;
    best_speed = speed;
  }
  return best;
}

void DraftPolicy::note_guess(std::size_t grade, bool was_right) {
  // The best grade covers most of a long copy, and its chance is raised to the highest powers, so it moves slowest.
  move_towards(chance_[grade], was_right ? 1 : 0, grade + 1 == Draft::grades ? 0.04 : 0.1);
}

void DraftPolicy::note_step(std::size_t rows, std::size_t sessions, double seconds) {
  sessions_ = std::max<std::size_t>(sessions, 1);
  if (sessions > 1) return;
  if (rows == 1) {
    // One stall must not make extra rows look cheap.
    move_towards(lone_row_s_, lone_row_s_ == 0 ? seconds : std::min(seconds, 2 * lone_row_s_),
                 lone_row_s_ == 0 || seconds < lone_row_s_ / 2 ? 1 : 0.25);
    // A cost so high that nothing is checked could not be measured again, so it fades.
    if (row_cost_ > usual_row_cost_) move_towards(row_cost_, usual_row_cost_, 0.005);
  } else if (lone_row_s_ > 0) {
    move_towards(row_cost_, std::clamp((seconds / lone_row_s_ - 1) / static_cast<double>(rows - 1), 0.05, 1.25), 0.2);
  }
}

}  // namespace waste::engine
