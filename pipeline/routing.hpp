#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "pipeline/cache/expert_cache.hpp"
#include "pipeline/fetch/drives.hpp"
#include "pipeline/layer.hpp"

namespace waste::pipeline {

/// One expert of the current layer, with all the tokens that chose it.
struct alignas(64) Job {
  enum class Phase : std::uint32_t {
    unread,
    reading,
    up,    ///< gate, up and the activation, and beside them the record's check if it is due
    pack,  ///< matmul only: the activations are put in the form that down reads
    down,
    computed,
  };
  /// One word, so that a worker that is late for a phase cannot claim from the next.
  struct alignas(8) State {
    Phase phase = Phase::unread;
    std::uint32_t unclaimed_parts = 0;
  };

  Phase phase() const { return state.load().phase; }

  ExpertId id;
  std::span<const std::uint32_t> tokens;
  std::span<const float> weights;
  std::size_t first_row = 0;     ///< its tokens' place in the ring of working rows
  std::size_t after_merged = 0;  ///< how many jobs must be merged before it has room in the merge queue and the ring

  // The workers', without a lock.
  std::atomic<State> state = State{};
  std::atomic<std::uint32_t> unfinished_parts = 0;
  bool started = false;       ///< has moved from the ready queue to the merge queue
  std::exception_ptr damage;  ///< what its check threw

  // The fetch stage's, under the lock. A worker may read `slot` while it has a part.
  Slot* slot = nullptr;
  bool queued = false;  ///< counted in the fetch queue
  bool early = false;   ///< read before it had a place in the ready queue, and still without one
  std::size_t failed_checks = 0;
  DriveSet bad_drives;
};

/// A layer's routes turned into jobs, by ascending id, which is the order of merging. Places in the queues are given
/// in that order too, so the job that the merge waits for can always proceed.
class Routing {
 public:
  static std::size_t bytes(const Shape& shape, std::size_t most_tokens);
  Routing(const Shape& shape, std::size_t most_tokens);

  /// Throws std::invalid_argument for an id that is out of range or that a token repeats.
  void plan(const Layer& layer, std::size_t merge_queue, std::size_t ring_rows);

  std::span<Job> jobs() { return jobs_; }
  /// Null if the layer does not use the expert.
  Job* find(ExpertId id);

 private:
  void count_tokens(const Layer& layer);
  void place(std::size_t merge_queue, std::size_t ring_rows);

  const Shape& shape_;
  std::vector<Job> room_;
  std::span<Job> jobs_;
  std::vector<std::uint32_t> cursors_;  ///< by expert: its tokens, then where its next token goes
  std::vector<std::uint32_t> tokens_;
  std::vector<float> weights_;
};

}  // namespace waste::pipeline
