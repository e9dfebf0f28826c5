#pragma once

#include <algorithm>

namespace waste::pipeline {

/// Weighs a hint's gain against its price, both in reads' times. A right hint saves as much of one read as the cores
/// would have waited. A wrong one evicts an expert, and takes a share of the disk and of the processor.
class HintPrice {
 public:
  /// The cores waited `waited_s` in a layer, where a record takes `read_s`.
  void note_layer(double waited_s, double read_s) {
    const double saving = read_s > 0 ? std::min(waited_s / read_s, 1.0) : 0;
    gain_ = std::max(gain_ + (saving - gain_) / 16, negligible_gain / 2);
  }

  bool hints_can_help() const { return gain_ > negligible_gain; }

  /// The least chance at which a hint pays. One that a better guess will follow can afford to wait for that.
  double least_chance(bool better_guess_follows) const {
    const double price = better_guess_follows ? 2 * wrong_hint : wrong_hint;
    return price / (price + gain_);
  }

 private:
  static constexpr double wrong_hint = 0.4;
  static constexpr double negligible_gain = 0.02;

  double gain_ = 1;
};

}  // namespace waste::pipeline
