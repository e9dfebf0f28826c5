#include "convert/encoder/expert_encoder.hpp"

#include <oneapi/tbb/collaborative_call_once.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>

#include "convert/encoder/error_limits.hpp"
#include "convert/encoder/expert_feedback.hpp"
#include "convert/encoder/fitting.hpp"
#include "convert/encoder/half_scale.hpp"
#include "convert/encoder/noise.hpp"
#include "convert/encoder/search.hpp"

namespace waste::encoder {
namespace {

/// A vector with more than this share of its row's squared error is taken for an outlier.
constexpr double outlier_share = 0.1;
constexpr double outlier_scale_step = 1.2;
constexpr std::size_t rounds_on_noise = 10;
constexpr std::size_t rounds_on_sample = 3;
constexpr std::size_t samples_of_noise = 20;
constexpr std::size_t greedy_sample_vectors = 300000;

float sum_of(const Vector& v) { return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7])); }

double squared_norm_of(std::span<const float> row) {
  std::array<double, vec_dim> sums{};
  for (std::size_t at = 0; at < row.size(); at += vec_dim) {
    for (std::size_t i = 0; i < vec_dim; ++i) sums[i] += double{row[at + i]} * row[at + i];
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

/// What a row is divided by before its vectors are looked for. Zero for a row of zeros.
float normalising_scale(std::span<const float> row, double squared_norm, Recipe recipe) {
  const float rms = storable_scale(std::sqrt(squared_norm / row.size()));
  if (recipe == Recipe::beam) return rms;
  const auto [least, most] = std::ranges::minmax(row);
  return storable_scale(std::max(most, -least));
}

void divide_row(std::span<const float> row, float scale, std::span<float> out) {
  const float inverse = scale > 0 ? 1 / scale : 0;
  for (std::size_t at = 0; at < row.size() / vec_dim; ++at) {
    vector_at(out, at) = *reinterpret_cast<const Vector*>(&row[at * vec_dim]) * inverse;
  }
}

/// Encodes rows of one width, on one thread.
class RowEncoder {
 public:
  RowEncoder(const SearchBooks& books, Recipe recipe, std::size_t beam, kernels::Isa isa, std::size_t cols)
      : books_(books),
        recipe_(recipe),
        beam_(beam),
        isa_(isa),
        vectors_(cols),
        residuals_(cols),
        other_indices_(cols / vec_dim * books.stages) {}

  /// Returns the row's scale.
  float encode(std::span<const float> row, std::span<std::uint8_t> indices, Distortion& distortion) {
    distortion.squared_norm = squared_norm_of(row);
    float divisor = normalising_scale(row, distortion.squared_norm, recipe_);
    Attempt best = attempt(row, divisor, indices);
    // An outlier beyond the codebooks' reach can cost more than a coarser step for the whole row.
    while (recipe_ == Recipe::beam && best.has_outlier) {
      divisor = storable_scale(outlier_scale_step * divisor);
      const Attempt next = attempt(row, divisor, other_indices_);
      if (next.squared_error >= best.squared_error) break;
      best = next;
      std::ranges::copy(other_indices_, indices.begin());
    }
    distortion.squared_error = best.squared_error;
    return best.scale;
  }

 private:
  struct Attempt {
    float scale = 0;
    double squared_error = 0;
    bool has_outlier = false;
  };

  Attempt attempt(std::span<const float> row, float divisor, std::span<std::uint8_t> indices) {
    divide_row(row, divisor, vectors_);
    search({books_, beam_, vectors_, indices, residuals_}, isa_);
    if (divisor == 0) return {};

    // The products of the residual r and the decoded row q.
    Vector rr_sums{};
    Vector rq_sums{};
    Vector qq_sums{};
    float worst = 0;
    for (std::size_t at = 0; at < row.size() / vec_dim; ++at) {
      const Vector r = vector_at(residuals_, at);
      const Vector q = vector_at(vectors_, at) - r;
      rr_sums += r * r;
      rq_sums += r * q;
      qq_sums += q * q;
      worst = std::max(worst, sum_of(r * r));
    }
    const double rr = sum_of(rr_sums);
    const double rq = sum_of(rq_sums);
    const double qq = sum_of(qq_sums);
    // The least-squares scale would shrink every row by its squared error, and those biases add up through a model:
    // at 3 bits they take Granite's perplexity from 14.2 to 22.6. This one keeps the row's component along the
    // original.
    const double along = qq + rq;
    const float scale =
        recipe_ == Recipe::beam && along > 0 ? storable_scale(divisor * (1 + (rq + rr) / along)) : divisor;
    const double change = 1 - double{scale} / divisor;
    return {scale, std::max(0.0, rr + 2 * change * rq + change * change * qq) * divisor * divisor,
            worst > outlier_share * rr};
  }

  const SearchBooks& books_;
  Recipe recipe_;
  std::size_t beam_;
  kernels::Isa isa_;
  std::vector<float> vectors_;
  std::vector<float> residuals_;
  std::vector<std::uint8_t> other_indices_;
};

}  // namespace

struct ExpertEncoder::State {
  kernels::ExpertFormat format;
  Recipe recipe = Recipe::beam;
  kernels::Isa isa = kernels::Isa::portable;
  tbb::collaborative_once_flag starting_books_made;
  std::vector<float> starting_books;

  /// With 16 entries, beams of 8, 12 and 16 differ by about 0.3 points of error at 3 bits, in proportionate times.
  std::size_t beam() const {
    if (recipe == Recipe::greedy) return 1;
    return format.entries == 16 ? 12 : 8;
  }

  /// What a beam misses falls as its width grows, so the time is best shared by the root of the importance.
  std::size_t beam_for(double importance) const {
    if (format.entries > 16) return beam();
    const auto pairs = static_cast<std::size_t>(std::lround(7.25 * std::sqrt(importance)));
    return std::clamp<std::size_t>(2 * pairs, 8, max_beam);
  }

  std::size_t sample_vectors() const {
    return recipe == Recipe::greedy ? greedy_sample_vectors : 32768 + 256 * format.entries;
  }

  /// Normalised weights are much alike from matrix to matrix, so the slow part of fitting is done once, on noise.
  std::vector<float> books_for_noise() {
    tbb::collaborative_call_once(starting_books_made, [this] {
      std::vector<float> vectors(sample_vectors() * vec_dim);
      Noise noise(1);
      const auto draw = [&] { std::ranges::generate(vectors, [&] { return noise.normal(); }); };
      Fitter fitter(format, isa, vectors);
      if (format.rotated && format.entries == 2 * vec_dim) {
        starting_books = crosses(format.stages);
        for (std::size_t sample = 0; sample < samples_of_noise; ++sample) {
          draw();
          fitter.refine(starting_books, beam(), rounds_on_sample);
        }
        return;
      }
      draw();
      starting_books = fitter.grow(beam());
      fitter.refine(starting_books, beam(), rounds_on_noise);
    });
    return starting_books;
  }
};

ExpertEncoder::ExpertEncoder(const kernels::ExpertFormat& format, Recipe recipe, kernels::Isa isa)
    : state_(std::make_unique<State>()) {
  if (format.vec_dim != vec_dim || format.stages == 0 || format.stages > max_stages || format.entries < min_entries ||
      format.entries > max_entries || !std::has_single_bit(format.entries)) {
    fail(ErrorCode::unsupported, "cannot encode to {} stages of {} entries of {} weights", format.stages,
         format.entries, format.vec_dim);
  }
  state_->format = format;
  state_->recipe = recipe;
  state_->isa = isa;
}

ExpertEncoder::~ExpertEncoder() = default;

std::size_t ExpertEncoder::sample_weights() const { return state_->sample_vectors() * vec_dim; }

std::vector<float> ExpertEncoder::fit(kernels::ConstRows sample) const {
  std::vector<float> vectors;
  vectors.reserve(sample.count * sample.width);
  for (std::size_t row = 0; row < sample.count; ++row) {
    const float scale = normalising_scale(sample[row], squared_norm_of(sample[row]), state_->recipe);
    if (scale == 0) continue;
    vectors.resize(vectors.size() + sample.width);
    divide_row(sample[row], scale, std::span(vectors).last(sample.width));
  }
  if (vectors.empty()) return state_->books_for_noise();

  Fitter fitter(state_->format, state_->isa, vectors);
  if (state_->recipe == Recipe::greedy) return fitter.fit_greedily();
  const bool quicker_from_nothing = vectors.size() < sample_weights() / 4;
  std::vector<float> codebooks = quicker_from_nothing ? fitter.grow(state_->beam()) : state_->books_for_noise();
  // Rotated weights are nearly the noise that the books began on.
  const bool is_like_noise = state_->format.rotated && !quicker_from_nothing;
  fitter.refine(codebooks, state_->beam(), is_like_noise ? 1 : rounds_on_sample);
  return codebooks;
}

Distortion ExpertEncoder::encode(std::span<const float> codebooks, kernels::ConstRows weights,
                                 std::span<std::byte> codes, std::span<std::byte> scales, const Metric* metric,
                                 double importance) const {
  const kernels::ExpertFormat& format = state_->format;
  if (codebooks.size() != format.codebook_values() || weights.width % vec_dim != 0 ||
      codes.size() != format.code_bytes(weights.count, weights.width) ||
      scales.size() != format.scale_bytes(weights.count, weights.width)) {
    fail(ErrorCode::invalid_argument, "the buffers are not those of a {} by {} matrix", weights.count, weights.width);
  }
  const SearchBooks books(codebooks, format.entries);
  const std::size_t indices_per_row = weights.width / vec_dim * format.stages;
  std::vector<std::uint8_t> indices(weights.count * indices_per_row);
  std::vector<Distortion> distortions(weights.count);
  std::optional<FeedbackSearch> feedback;
  if (metric != nullptr) feedback.emplace(format, codebooks, *metric, state_->beam_for(importance), state_->isa);
  const std::size_t rows_per_task = feedback ? tile_rows : 8;
  tbb::parallel_for(std::size_t{0}, weights.count, rows_per_task, [&](std::size_t first) {
    const std::size_t count = std::min(rows_per_task, weights.count - first);
    const auto indices_from = [&](std::size_t row) { return std::span(indices).subspan(row * indices_per_row); };
    std::array<float, tile_rows> row_scales{};
    if (feedback) {
      feedback->encode(weights.rows(first, count), indices_from(first), row_scales,
                       std::span(distortions).subspan(first));
    }
    RowEncoder encoder(books, state_->recipe, state_->beam(), state_->isa, weights.width);
    for (std::size_t row = first; row < first + count; ++row) {
      float& scale = row_scales[row - first];
      if (!feedback || !distortions[row].is_within(error_limit(format))) {
        scale = encoder.encode(weights[row], indices_from(row).first(indices_per_row), distortions[row]);
      }
      store_scale(scales.data(), row, scale);
    }
  });
  kernels::pack_indices(format, weights.count, weights.width, indices, codes);
  return total(distortions);
}

}  // namespace waste::encoder
