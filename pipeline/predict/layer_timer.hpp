#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <optional>

#include "kernels/rows.hpp"

namespace waste::pipeline {

/// Learns how long layers take, to tell how long the disk will be left alone. Times are in seconds on a clock that
/// stops while the computation waits for a read.
class LayerTimer {
 public:
  void begin_step() { layer_began_s_ = layer_ended_s_ = std::nullopt; }

  void begin_layer(double now_s, std::size_t tokens, kernels::Arithmetic arithmetic) {
    if (layer_began_s_ && layer_ended_s_) {
      Durations& usual = durations_[kind_];
      const double weight = usual.layer_s > 0 ? 0.125 : 1;
      usual.layer_s += weight * ((now_s - *layer_began_s_) / tokens_ - usual.layer_s);
      usual.gap_s += weight * ((now_s - *layer_ended_s_) / tokens_ - usual.gap_s);
    }
    kind_ = static_cast<std::size_t>(arithmetic);
    tokens_ = static_cast<double>(tokens);
    layer_began_s_ = now_s;
    layer_ended_s_.reset();
  }

  void end_layer(double now_s) { layer_ended_s_ = now_s; }

  /// The time from when the disk has served `backlog_s` of demands until the next layer makes its own.
  double idle_s(double now_s, double backlog_s) const {
    const Durations& usual = durations_[kind_];
    if (!layer_began_s_ || usual.layer_s == 0) return std::numeric_limits<double>::infinity();
    const double gap_s = usual.gap_s * tokens_;
    // A gap that has outlasted the usual one is not taken to be over.
    if (layer_ended_s_) return std::max(gap_s - (now_s - *layer_ended_s_), gap_s / 8);
    return std::max(usual.layer_s * tokens_ - (now_s - *layer_began_s_) - backlog_s, gap_s);
  }

 private:
  /// Per token.
  struct Durations {
    double layer_s = 0;  ///< from one layer's routes to the next one's
    double gap_s = 0;    ///< the part of that after the merge
  };

  std::array<Durations, 2> durations_;  ///< by arithmetic
  std::size_t kind_ = 0;
  double tokens_ = 1;
  std::optional<double> layer_began_s_;
  std::optional<double> layer_ended_s_;
};

/// Whether to read an expert that will be used with probability `chance`, when a read takes `read_s` and the disk would
/// otherwise idle for `idle_s`. A right hint saves what it overlaps; a wrong one delays demands by what it overruns.
inline bool hint_pays(double chance, double read_s, double idle_s) {
  constexpr double overhead = 0.15;  // of any read: its submission, its share of memory bandwidth, the slot it takes
  const double overlap_s = std::clamp(idle_s, 0.0, read_s);
  return chance * overlap_s >= (1 - chance) * (read_s - overlap_s + overhead * read_s);
}

}  // namespace waste::pipeline
