#include "model/router.hpp"

#include <algorithm>
#include <numeric>

namespace waste::model {
namespace {

void choose_best(std::span<const float> scores, const Vector* bias, std::span<std::uint32_t> best) {
  const auto merit = [&](std::uint32_t id) { return bias != nullptr ? scores[id] + bias->values[id] : scores[id]; };
  for (std::uint32_t id = 0; id < scores.size(); ++id) {
    std::size_t rank = std::min<std::size_t>(id, best.size());
    for (; rank > 0 && merit(id) > merit(best[rank - 1]); --rank) {
      if (rank < best.size()) best[rank] = best[rank - 1];
    }
    if (rank < best.size()) best[rank] = id;
  }
}

}  // namespace

void Router::route(Compute& compute, ConstRows x, Rows scores, std::span<std::uint32_t> ids,
                   std::span<float> weights) const {
  const std::size_t width = ids.size() / x.count;
  if (matrix == nullptr) {
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<std::uint32_t>(i % width);
    std::ranges::fill(weights, 1.0F);
    return;
  }

  compute.multiply(x, {{*matrix, scores}});
  compute.for_each_row(x.count, [&](std::size_t row) {
    if (scoring == Scoring::sigmoid) {
      compute.floats().sigmoid(scores[row]);
    } else {
      compute.floats().softmax(scores[row]);
    }
    const std::span<std::uint32_t> chosen = ids.subspan(row * width, std::min(width, scores.width));
    choose_best(scores[row], bias, chosen);
    if (weights.empty()) return;

    float total = 0;
    for (const std::uint32_t id : chosen) total += scores[row][id];
    const float factor = renormalise ? scale / (total + 1e-20F) : scale;
    for (std::size_t rank = 0; rank < width; ++rank) weights[row * width + rank] = scores[row][chosen[rank]] * factor;
  });
}

}  // namespace waste::model
