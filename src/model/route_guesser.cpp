#include "model/route_guesser.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/parts/router.hpp"

namespace waste::model {

std::size_t RouteGuesser::bytes(const Network& network) {
  std::size_t total = 0;
  for (const BankNeed& bank : network.inventory().banks) {
    total += leads * (sizeof(Track) + 2 * bank.experts.count * sizeof(float));
  }
  return total;
}

RouteGuesser::RouteGuesser(const Network& network) : network_(network) {
  tracks_.reserve(network.inventory().banks.size() * leads);
  for (const BankNeed& bank : network.inventory().banks) {
    const std::vector<float> zeros(bank.experts.count);
    tracks_.insert(tracks_.end(), leads, {zeros, zeros});
  }
}

void RouteGuesser::guess(Compute& compute, const Sublayer& current, ConstRows x, Rows scratch,
                         const pipeline::Guesses& guesses) {
  const Sublayer& later = network_.mixture(guesses.bank);
  const BoundRouter& router = *later.block->router();
  const Rows logits = router.logits(compute, x, scratch);
  if (compute.arithmetic() != kernels::Arithmetic::matvec || logits.width == 0) {
    return router.choose(compute, logits, guesses.ids, {});
  }

  Track& track = tracks_[guesses.bank * leads + std::min(later.index - current.index, leads) - 1];
  std::ranges::copy(logits[0], track.guessed.begin());
  track.awaits_truth = true;
  for (std::size_t row = 0; row < logits.count; ++row) compute.floats().add_scaled(1, track.drift, logits[row]);
  router.choose(compute, logits, guesses.ids, {});
  for (std::size_t row = 0; row < logits.count && track.variance > 0; ++row) {
    router.margins(logits[row], guesses.ids.subspan(row * guesses.width, guesses.width), std::sqrt(track.variance),
                   guesses.margins.subspan(row * guesses.width, guesses.width));
  }
}

void RouteGuesser::learn(const Compute& compute, std::size_t bank, ConstRows logits) {
  // Chosen on Granite: a shorter memory follows noise.
  constexpr float drift_rate = 0.04F;
  constexpr float variance_rate = 0.1F;
  const kernels::FloatKernels& floats = compute.floats();
  for (Track& track : std::span(tracks_).subspan(bank * leads, leads)) {
    if (!std::exchange(track.awaits_truth, false) || compute.arithmetic() != kernels::Arithmetic::matvec) continue;
    const std::span<float> excess = track.guessed;
    floats.add_scaled(1, track.drift, excess);
    floats.add_scaled(-1, logits[0], excess);
    const float variance = floats.dot(excess, excess) / static_cast<float>(excess.size());
    if (!std::isfinite(variance)) continue;
    const float first_rate = 1 / static_cast<float>(++track.lessons);
    floats.add_scaled(-std::max(drift_rate, first_rate / 2), excess, track.drift);
    track.variance += std::max(variance_rate, first_rate) * (variance - track.variance);
  }
}

}  // namespace waste::model
