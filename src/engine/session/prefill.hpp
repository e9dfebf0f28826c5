#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "engine/core.hpp"
#include "engine/session/image_rows.hpp"
#include "engine/session/prompt_layout.hpp"
#include "engine/session/session_memory.hpp"

namespace waste::engine {

/// Brings a session's state up to its content: from a snapshot, then by steps of many positions. A stop pauses it
/// between two slices, with all its work kept, so that each try advances however short it is.
class Prefill {
 public:
  /// The arguments must outlive it.
  Prefill(Core& core, model::State& state, SessionMemory& memory);
  ~Prefill();

  struct Request {
    const Prompt& content;
    const PromptLayout& layout;
    std::size_t& computed;    ///< the positions that the state serves, kept true whatever is thrown
    std::span<float> logits;  ///< receives those of the last position
    const PrefillOptions& options;
    const std::stop_token& stop;
  };
  /// Returns the positions that needed no computing. Throws pipeline::Cancelled if asked to stop.
  std::size_t run(const Request& request);

  bool is_paused() const { return step_ != nullptr; }
  /// For when the content changes: a paused step goes on only if it lies within the first `unchanged` positions.
  void keep_within(std::size_t unchanged);
  /// Drops all paused work, and the memory that it holds.
  void forget();

 private:
  struct Step;

  /// Borrows the memory, and takes the state from wherever serves most. Returns how far that is.
  std::size_t find_start(const Request& request);
  void restore(const Request& request);
  std::vector<std::size_t> snapshot_positions(const PromptLayout& layout) const;
  void begin_step(const Request& request, std::span<const std::size_t> snapshot_at);
  void run_slices(const Request& request, std::size_t reused);
  void finish_step(const Request& request, std::span<const std::size_t> snapshot_at);
  void hand_out_logits(const Request& request, const Step& step);

  Core& core_;
  model::State& state_;
  SessionMemory& memory_;
  ImageRows images_;
  /// The state holds the positions before it, and the sublayers that its rows have passed.
  std::unique_ptr<Step> step_;
};

}  // namespace waste::engine
