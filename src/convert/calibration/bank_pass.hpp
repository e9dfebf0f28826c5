#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "container/manifest.hpp"
#include "convert/encoder/metric.hpp"
#include "io/memory.hpp"
#include "kernels/experts/expert_codec.hpp"
#include "kernels/rotation/rotation.hpp"
#include "pipeline/executor/executor.hpp"
#include "pipeline/layer.hpp"

namespace waste::convert {

/// The calibration tokens on their way through one layer's experts, which are added one by one as they are encoded.
/// The const members may be called from several tasks at once.
class BankPass {
 public:
  /// The bank's codebooks are in `directory` already.
  BankPass(const container::Manifest& manifest, const container::Bank& bank, std::filesystem::path directory,
           std::size_t tokens, pipeline::Executor& executor);

  /// Takes the inputs and routes of the next sequence.
  void take(const pipeline::Layer& layer);
  bool has_all_tokens() const { return taken_ == inputs_.count; }

  /// Call once all tokens are taken, before input_metric().
  void study_inputs();
  /// How much an error in one of the expert's matrices matters, where the layer's mean is about 1.
  double importance(std::size_t expert, std::size_t kind) const;
  /// For gate and up.
  std::shared_ptr<const encoder::Metric> input_metric(std::size_t expert) const;
  /// What down multiplies, for each of the expert's tokens. Of `record`, only gate and up are read.
  encoder::Floats activations(std::size_t expert, const std::byte* record) const;
  /// For down.
  std::shared_ptr<const encoder::Metric> activation_metric(std::size_t expert, kernels::ConstRows activations) const;

  /// Adds the output of the first expert that has not been added.
  void add_next(const std::byte* record, kernels::ConstRows activations);
  /// Adds those below `end` that have not been, from the container.
  void add_stored(std::size_t end = SIZE_MAX);
  /// As far as it has been written, which includes gate and up.
  std::vector<std::byte> read_record(std::size_t expert) const;

  /// A row for each token, once every expert is added.
  kernels::ConstRows sums() const { return sums_; }

 private:
  struct Route {
    std::size_t token = 0;
    float weight = 0;
  };

  /// An expert's error reaches the stream times the router's weight.
  static double squared_weight(const std::vector<Route>& routes);
  /// `values_of` takes an index into the expert's routes.
  std::vector<encoder::Sample> samples(std::size_t expert,
                                       pipeline::FunctionRef<const float*(std::size_t)> values_of) const;
  void pack(kernels::ConstRows rows, kernels::Rows packed) const;
  /// Calls `use` in parallel for each range of columns, once `out` has their products and biases.
  void multiply(std::size_t expert, const std::byte* record, std::size_t kind, std::span<const std::byte* const> packed,
                kernels::Rows out, pipeline::FunctionRef<void(kernels::RowRange)> use) const;
  std::byte* scratch(std::size_t worker) const {
    return scratch_.data() + worker * kernels::ExpertCodec::scratch_bytes;
  }

  const container::RecordLayout& layout_;
  const container::Bank& bank_;
  std::filesystem::path directory_;
  pipeline::Executor& executor_;
  std::unique_ptr<kernels::ExpertCodec> codec_;
  const kernels::FloatKernels& floats_;
  kernels::Rotation rotate_;  ///< null unless the format is rotated
  io::Memory books_;
  io::Memory scratch_;
  kernels::Activation activation_;
  std::array<kernels::ConstRows, container::matrix_kinds> biases_;

  encoder::Floats inputs_;
  encoder::Floats packed_inputs_;
  encoder::Floats sums_;
  std::vector<std::vector<Route>> routes_;  ///< by expert
  std::size_t taken_ = 0;
  std::size_t added_ = 0;
  double mean_squared_weight_ = 0;
  std::optional<encoder::Covariance> layer_covariance_;
  std::shared_ptr<const encoder::Metric> layer_metric_;
};

/// Whether an expert that `routed` of all the `tokens` reach has statistics of its own for gate and up. With few, its
/// layer's would make up nine tenths of them, and with all they are the layer's.
inline bool has_own_statistics(std::size_t routed, std::size_t tokens, std::size_t width) {
  return 16 * routed >= width && routed < tokens;
}

}  // namespace waste::convert
