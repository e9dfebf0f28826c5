#pragma once

#include <cstddef>
#include <vector>

#include "model/network.hpp"

namespace waste::model {

/// Guesses a later router's choice by applying it to the hidden state as it is now. The sublayers in between move its
/// logits in much the same way from token to token, so their recent mean drift is added; the spread about that mean
/// says how sure each guess is. Only prefetching depends on any of it. Allocates nothing after construction.
class RouteGuesser {
 public:
  static std::size_t bytes(const Network& network);
  explicit RouteGuesser(const Network& network);

  /// `x` stands in for the input of the bank's sublayer, while `current` runs. `scratch` is that of its router.
  void guess(Compute& compute, const Sublayer& current, ConstRows x, Rows scratch, const pipeline::Guesses& guesses);
  /// Learns from the logits that the bank's router really has.
  void learn(const Compute& compute, std::size_t bank, ConstRows logits);

 private:
  /// Guesses from further back than this many sublayers share what is learnt.
  static constexpr std::size_t leads = 4;

  /// The guesses about one bank from one lead.
  struct Track {
    std::vector<float> drift;    ///< by expert
    std::vector<float> guessed;  ///< the first row's logits, without the drift
    bool awaits_truth = false;
    float variance = 0;
    std::size_t lessons = 0;
  };

  const Network& network_;
  std::vector<Track> tracks_;  ///< [bank][lead]
};

}  // namespace waste::model
