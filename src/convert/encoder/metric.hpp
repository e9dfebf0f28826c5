#pragma once
// What an error in a matrix's weights costs, judged by a sample of its inputs. All of it runs on the calling thread's
// oneTBB arena, and no result depends on the threads.

#include <cstddef>
#include <span>
#include <vector>

#include "convert/encoder/products.hpp"

namespace waste::encoder {

/// An error e in a row costs ‖e · L‖², where L Lᵀ is the covariance of the inputs. L is lower triangular, and is these
/// panels along its diagonal: inputs that are thousands of columns apart are taken to be unrelated, which bounds the
/// memory and the work.
struct Metric {
  std::vector<Floats> panels;
};

/// Of all the panels but perhaps the last.
std::size_t panel_width(std::size_t width);

/// One input, and how much its product matters.
struct Sample {
  const float* values = nullptr;
  float weight = 1;
  float emphasis = 1;  ///< a further weight, which does not make it count as more of the evidence
};

/// Add samples, call one of the shrink functions once, and factorise. A sample tells little of directions that it
/// barely has, so shrinking blends in a prior, which counts for as much as half a panel's width of samples. However
/// many those are, users' texts are unlike them, so the prior first takes a share of `doubt`, from 0 to 1.
class Covariance {
 public:
  /// With `rotated`, the metric is for weights and inputs that have had kernels::Rotation, and the samples have not.
  Covariance(std::size_t width, bool rotated);

  /// Samples that are not finite are left out, and massive ones are shortened.
  void add(std::span<const Sample> samples);
  void add(kernels::ConstRows samples, float emphasis_of_first = 1);

  /// Towards inputs that are unrelated, and the more so towards equal ones the fewer the samples.
  void shrink(double doubt);
  /// `prior` has been shrunk.
  void shrink_towards(const Covariance& prior, double doubt);

  Metric factorise() &&;

 private:
  /// The number of equally weighted samples that would tell as much.
  double effective_samples() const;
  /// Makes the sums a mean, less the prior's share, which it returns.
  float make_room_for_prior(double doubt);
  /// Adds the covariance of unrelated inputs that have these mean squares before any rotation.
  void add_unrelated(std::span<const float> squares);

  std::size_t width_;
  bool rotated_;
  std::vector<float> squares_;  ///< the sums for each column, before any rotation
  std::vector<Floats> panels_;  ///< their upper triangles
  double squared_weights_ = 0;
  double fourth_powers_ = 0;
};

}  // namespace waste::encoder
