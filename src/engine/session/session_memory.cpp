#include "engine/session/session_memory.hpp"

#include <algorithm>
#include <utility>

#include "support/fail.hpp"

namespace waste::engine {

SessionMemory::SessionMemory(Core& core, model::State& state, std::function<void()> forget)
    : core_(core),
      state_(state),
      borrower_(core.pool(),
                [this, forget_all = std::move(forget)] {
                  forget_all();
                  trim(0);
                  ++losses_;
                }),
      loan_(borrower_, core.allocation().planned_state_bytes()) {}

std::size_t SessionMemory::rounded(std::size_t positions) const {
  return std::min<std::uint64_t>(round_up(positions, granule), core_.plan().context);
}

void SessionMemory::cover(std::size_t positions, const std::stop_token& stop) {
  if (try_cover(positions)) return;
  core_.queue().refuse_reentry();
  if (!loan_.resize(core_.allocation().state_bytes(rounded(positions)), stop)) {
    fail(ErrorCode::out_of_memory,
         "the budget has no room for {} positions beside the sessions that this thread is using; raise --budget",
         positions);
  }
  covered_ = rounded(positions);
}

bool SessionMemory::try_cover(std::size_t positions) {
  if (rounded(positions) <= covered_) return true;
  if (!loan_.try_resize(core_.allocation().state_bytes(rounded(positions)))) return false;
  covered_ = rounded(positions);
  return true;
}

void SessionMemory::trim(std::size_t positions) {
  if (rounded(positions) >= covered_) return;
  covered_ = rounded(positions);
  state_.trim(covered_);
  loan_.try_resize(core_.allocation().state_bytes(covered_));
}

}  // namespace waste::engine
