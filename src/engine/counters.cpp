#include "engine/counters.hpp"

#include "support/fail.hpp"

namespace waste::engine {

void Counters::add(std::uint64_t Stats::* counter, std::uint64_t amount) {
  const std::lock_guard lock(mutex_);
  stats_.*counter += amount;
}

void Counters::add_prompt_step(std::size_t rows, double seconds) {
  const std::lock_guard lock(mutex_);
  stats_.prefill_tokens += rows;
  stats_.prefill_s += seconds;
}

void Counters::add_generation_step(std::size_t rows, double seconds) {
  const std::lock_guard lock(mutex_);
  stats_.decode_tokens += rows;
  ++stats_.decode_steps;
  stats_.decode_s += seconds;
}

Stats Counters::totals() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

std::shared_ptr<void> Counters::admit_session() {
  {
    const std::lock_guard lock(mutex_);
    if (sessions_ == session_limit_) {
      fail(ErrorCode::busy, "all {} of the engine's sessions are in use; raise EngineOptions::sessions", sessions_);
    }
    ++sessions_;
  }
  return {nullptr, [this](void*) {
            const std::lock_guard lock(mutex_);
            --sessions_;
          }};
}

}  // namespace waste::engine
