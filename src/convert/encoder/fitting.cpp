#include "convert/encoder/fitting.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iterator>
#include <numeric>

#include "convert/encoder/noise.hpp"
#include "kernels/half.hpp"

namespace waste::encoder {
namespace {

/// Subnormals become zero, because WASTE reads them so.
void round_to_half(std::span<float> values) {
  for (float& value : values) value = std::abs(value) < 0x1p-14F ? 0 : kernels::from_half(kernels::to_half(value));
}

}  // namespace

std::vector<float> crosses(std::size_t stages) {
  std::vector<float> codebooks;
  Noise noise(6);
  float length = 1.9F;
  for (std::size_t stage = 0; stage < stages; ++stage, length *= 0.74F) {
    // Reflections of the axes, in scalar arithmetic so that the bytes are the same everywhere.
    std::array<std::array<float, vec_dim>, vec_dim> axes{};
    for (std::size_t i = 0; i < vec_dim; ++i) axes[i][i] = length;
    for (std::size_t reflection = 0; reflection < 2 * vec_dim; ++reflection) {
      std::array<float, vec_dim> normal{};
      std::ranges::generate(normal, [&] { return noise.normal(); });
      const auto along = [&](const auto& v) { return std::inner_product(v.begin(), v.end(), normal.begin(), 0.0F); };
      for (auto& axis : axes) {
        const float step = 2 * along(axis) / along(normal);
        for (std::size_t i = 0; i < vec_dim; ++i) axis[i] -= step * normal[i];
      }
    }
    for (const auto& axis : axes) {
      codebooks.insert(codebooks.end(), axis.begin(), axis.end());
      std::ranges::transform(axis, std::back_inserter(codebooks), std::negate());
    }
  }
  round_to_half(codebooks);
  return codebooks;
}

Fitter::Fitter(const kernels::ExpertFormat& format, kernels::Isa isa, std::span<const float> vectors)
    : format_(format),
      isa_(isa),
      vectors_(vectors),
      indices_(vectors.size() / vec_dim * format.stages),
      residuals_(vectors.size()) {}

void Fitter::encode(std::span<const float> codebooks, std::size_t beam, std::span<const float> vectors) {
  constexpr std::size_t vectors_per_task = 512;
  const SearchBooks books(codebooks, format_.entries);
  const std::size_t count = vectors.size() / vec_dim;
  tbb::parallel_for(std::size_t{0}, count, vectors_per_task, [&](std::size_t first) {
    const std::size_t n = std::min(vectors_per_task, count - first);
    search({books, beam, vectors.subspan(first * vec_dim, n * vec_dim),
            std::span(indices_).subspan(first * books.stages, n * books.stages),
            std::span(residuals_).subspan(first * vec_dim, n * vec_dim)},
           isa_);
  });
}

/// Moves each entry of one stage by the mean residual of its vectors. Sweeps of this converge on the least-squares
/// codebooks for the present indices.
void Fitter::recentre(std::span<float> codebooks, std::size_t stage) {
  const std::size_t stages = codebooks.size() / (format_.entries * vec_dim);
  const std::size_t count = residuals_.size() / vec_dim;
  const std::uint8_t* indices = &indices_[stage];
  const std::span residuals(residuals_);
  std::array<float, max_entries * vec_dim> shifts{};
  std::array<std::uint32_t, max_entries> members{};
  for (std::size_t at = 0; at < count; ++at) {
    vector_at(shifts, indices[at * stages]) += vector_at(residuals, at);
    ++members[indices[at * stages]];
  }
  for (std::size_t entry = 0; entry < format_.entries; ++entry) {
    vector_at(shifts, entry) /= static_cast<float>(std::max(members[entry], 1U));
    vector_at(codebooks, stage * format_.entries + entry) += vector_at(shifts, entry);
  }
  for (std::size_t at = 0; at < count; ++at) vector_at(residuals, at) -= vector_at(shifts, indices[at * stages]);
}

/// Appends the k-means centres of the residuals, and leaves what they do not explain as the new residuals.
void Fitter::add_stage(std::vector<float>& codebooks) {
  constexpr std::size_t iterations = 10;
  std::vector<float> points = residuals_;
  const std::size_t count = points.size() / vec_dim;
  std::vector<float> book(format_.entries * vec_dim);
  Noise noise(codebooks.size());
  for (std::size_t entry = 0; entry < format_.entries; ++entry) {
    // One from each equal share of the sample, so that they are distinct where they can be.
    vector_at(book, entry) = vector_at(points, (entry * count + noise.next() % count) / format_.entries);
  }
  for (std::size_t iteration = 0; iteration <= iterations; ++iteration) {
    if (iteration > 0) recentre(book, 0);
    round_to_half(book);
    encode(book, 1, points);
  }
  codebooks.insert(codebooks.end(), book.begin(), book.end());
}

std::vector<float> Fitter::fit_greedily() {
  std::vector<float> codebooks;
  residuals_.assign(vectors_.begin(), vectors_.end());
  for (std::size_t stage = 0; stage < format_.stages; ++stage) add_stage(codebooks);
  return codebooks;
}

std::vector<float> Fitter::grow(std::size_t beam) {
  constexpr std::size_t rounds_per_stage = 5;
  std::vector<float> codebooks;
  residuals_.assign(vectors_.begin(), vectors_.end());
  for (std::size_t stage = 0; stage < format_.stages; ++stage) {
    add_stage(codebooks);
    if (stage > 0) refine(codebooks, beam, rounds_per_stage);
  }
  return codebooks;
}

void Fitter::refine(std::span<float> codebooks, std::size_t beam, std::size_t rounds) {
  // Successive rounds move an entry much the same way, so going further than each says saves about half of them.
  constexpr float overshoot = 0.9F;
  const std::size_t stages = codebooks.size() / (format_.entries * vec_dim);
  for (std::size_t round = 1; round <= rounds; ++round) {
    const std::vector<float> before(codebooks.begin(), codebooks.end());
    encode(codebooks, beam, vectors_);
    for (std::size_t stage = 0; stage < stages; ++stage) recentre(codebooks, stage);
    if (round < rounds) {
      for (std::size_t at = 0; at < before.size(); ++at) codebooks[at] += overshoot * (codebooks[at] - before[at]);
    }
    round_to_half(codebooks);
  }
}

}  // namespace waste::encoder
