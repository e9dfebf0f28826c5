#include "model/parts/hyper_connections.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "model/scope.hpp"
#include "model/step.hpp"

namespace waste::model {
namespace {

/// A row of the stream is the streams, then the present sublayer's weights: for reading, for writing, and the mix.
class MixedStreams final : public Residual {
 public:
  MixedStreams(HyperConnections spec, std::size_t hidden)
      : spec_(std::move(spec)), hidden_(hidden), count_(spec_.streams), weights_((2 + count_) * count_) {}

  void declare_sublayer(const Scope& layer, std::size_t place) override {
    sites_.push_back(declare_site(layer, place == 0 ? "hc_attn" : "hc_ffn", weights_, 3));
  }
  void declare_finish(const Scope& scope) override {
    if (!spec_.collapse_name.empty()) collapse_ = declare_site(scope, spec_.collapse_name, count_, 1);
  }
  std::size_t width() const override { return count_ * hidden_ + weights_; }

  void read(Compute& compute, Scratch, const Sublayer& sublayer, const Streams& stream, Rows x) const override {
    const kernels::FloatKernels& floats = compute.floats();
    const Site& site = sites_[sublayer.index];
    for (std::size_t row = 0; sublayer.index == 0 && row < x.count; ++row) {
      for (std::size_t i = 1; i < count_; ++i) std::ranges::copy(one(stream[row], 0), one(stream[row], i).begin());
    }
    // A worker's tasks are consecutive, so these few rows stay in its cache while the projection passes them.
    constexpr std::size_t rows_together = 4;
    compute.parallel_for(divide_up(x.count, rows_together) * weights_, [&](std::size_t task, std::size_t) {
      const std::size_t first = task / weights_ * rows_together;
      for (std::size_t row = first; row < std::min(x.count, first + rows_together); ++row) {
        weights(stream[row])[task % weights_] = project(floats, site, task % weights_, all(stream[row]));
      }
    });
    compute.for_each_row(x.count, [&](std::size_t row) {
      const std::span<float> own = weights(stream[row]);
      weigh(floats, site, all(stream[row]), own);
      sum(floats, own.first(count_), stream[row], x[row]);
      sublayer.norm(floats, x[row], x[row]);
    });
  }

  void write(Compute& compute, const Sublayer&, ConstRows y, const Streams& stream) const override {
    compute.for_each_row(y.count, [&](std::size_t row) { mix(compute.floats(), y[row], stream[row]); });
  }

  /// The later sublayer's own read weights, on the streams as they are.
  void peek(Compute& compute, Scratch, const Sublayer&, ConstRows, const Sublayer& later, const Streams& stream,
            Rows guess) const override {
    compute.for_each_row(guess.count, [&](std::size_t row) {
      collapse(compute.floats(), &sites_[later.index], later.norm, stream[row], guess[row]);
    });
  }

  void finish(Compute& compute, Scratch, const BoundNorm& norm, const Streams& stream, Rows x) const override {
    compute.for_each_row(x.count, [&](std::size_t row) {
      collapse(compute.floats(), collapse_ ? &*collapse_ : nullptr, norm, stream[row], x[row]);
    });
  }

 private:
  /// A few outputs steer a whole sublayer, so the projection stays F32.
  struct Site {
    const Vector *projection, *biases, *scales;
  };

  Site declare_site(const Scope& scope, const std::string& name, std::size_t outputs, std::size_t scales) const {
    const std::size_t inputs = count_ * hidden_;
    return {&scope.vector({.name = name + "_fn", .shape = {outputs, inputs}, .noise = spread_for_products(inputs)}),
            &scope.vector({.name = name + "_base", .shape = {outputs}, .noise = bias_noise}),
            &scope.factors(name + "_scale", scales)};
  }

  std::span<float> one(std::span<float> row, std::size_t index) const { return row.subspan(index * hidden_, hidden_); }
  std::span<const float> all(std::span<const float> row) const { return row.first(count_ * hidden_); }
  std::span<float> weights(std::span<float> row) const { return row.subspan(count_ * hidden_, weights_); }

  /// Of streams that are not yet normalised.
  static float project(const kernels::FloatKernels& floats, const Site& site, std::size_t index,
                       std::span<const float> streams) {
    return floats.dot(site.projection->values.subspan(index * streams.size(), streams.size()), streams);
  }

  /// Turns what project() gave into weights: those for reading alone, or all three kinds.
  void weigh(const kernels::FloatKernels& floats, const Site& site, std::span<const float> streams,
             std::span<float> out) const {
    const float mean_square = floats.dot(streams, streams) / static_cast<float>(streams.size());
    const float normaliser = 1 / std::sqrt(mean_square + spec_.norm_epsilon);
    for (std::size_t i = 0; i < out.size(); ++i) {
      out[i] = out[i] * normaliser * site.scales->values[std::min<std::size_t>(i / count_, 2)] + site.biases->values[i];
    }
    floats.sigmoid(out.first(std::min(out.size(), 2 * count_)));
    for (float& weight : out.first(count_)) weight += spec_.epsilon;
    if (out.size() == count_) return;
    for (float& weight : out.subspan(count_, count_)) weight *= 2;
    balance(floats, out.subspan(2 * count_));
  }

  /// A softmax over each row, then columns and rows in turn are brought to a sum of 1.
  void balance(const kernels::FloatKernels& floats, std::span<float> matrix) const {
    const auto normalise = [&](std::size_t between_lines, std::size_t along_line) {
      for (std::size_t line = 0; line < count_; ++line) {
        float* first = &matrix[line * between_lines];
        float total = 0;
        for (std::size_t i = 0; i < count_; ++i) total += first[i * along_line];
        for (std::size_t i = 0; i < count_; ++i) first[i * along_line] /= total + spec_.epsilon;
      }
    };
    for (std::size_t row = 0; row < count_; ++row) floats.softmax(matrix.subspan(row * count_, count_));
    for (float& weight : matrix) weight += spec_.epsilon;
    for (std::size_t round = 0; round < spec_.sinkhorn_rounds; ++round) {
      if (round > 0) normalise(count_, 1);
      normalise(1, count_);
    }
  }

  void sum(const kernels::FloatKernels& floats, std::span<const float> shares, std::span<const float> row,
           std::span<float> out) const {
    floats.scale(shares[0], row.first(hidden_), out);
    for (std::size_t i = 1; i < count_; ++i) floats.add_scaled(shares[i], row.subspan(i * hidden_, hidden_), out);
  }

  /// By the site's read weights, or without one the mean.
  void collapse(const kernels::FloatKernels& floats, const Site* site, const BoundNorm& norm,
                std::span<const float> row, std::span<float> out) const {
    std::array<float, HyperConnections::most_streams> room{};
    const std::span<float> shares = std::span(room).first(count_);
    for (std::size_t i = 0; i < count_; ++i) {
      shares[i] = site != nullptr ? project(floats, *site, i, all(row)) : 1 / static_cast<float>(count_);
    }
    if (site != nullptr) weigh(floats, *site, all(row), shares);
    sum(floats, shares, row, out);
    norm(floats, out, out);
  }

  /// stream[to] ← write[to] · y + Σ mix[from][to] · stream[from], through a copy of a strip of columns.
  void mix(const kernels::FloatKernels& floats, std::span<const float> y, std::span<float> row) const {
    const std::span<const float> write = weights(row).subspan(count_, count_);
    const std::span<const float> matrix = weights(row).subspan(2 * count_);
    std::array<float, 256 * HyperConnections::most_streams> before;
    const std::size_t strip = before.size() / count_;
    for (std::size_t first = 0; first < hidden_; first += strip) {
      const std::size_t width = std::min(strip, hidden_ - first);
      for (std::size_t i = 0; i < count_; ++i) std::copy_n(&one(row, i)[first], width, &before[i * strip]);
      for (std::size_t to = 0; to < count_; ++to) {
        const std::span<float> out = one(row, to).subspan(first, width);
        floats.scale(write[to], y.subspan(first, width), out);
        for (std::size_t from = 0; from < count_; ++from) {
          floats.add_scaled(matrix[from * count_ + to], {&before[from * strip], width}, out);
        }
      }
    }
  }

  HyperConnections spec_;
  std::size_t hidden_;
  std::size_t count_;
  std::size_t weights_;
  std::vector<Site> sites_;  ///< by sublayer
  std::optional<Site> collapse_;
};

}  // namespace

std::unique_ptr<Residual> HyperConnections::declare(const Scope& scope) const {
  return std::make_unique<MixedStreams>(*this, scope.hidden());
}

}  // namespace waste::model
