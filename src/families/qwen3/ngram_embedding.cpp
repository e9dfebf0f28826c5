#include "families/qwen3/ngram_embedding.hpp"

#include <algorithm>
#include <cmath>

#include "families/qwen3/gated_streams.hpp"
#include "model/parts/recurrence.hpp"
#include "model/scope.hpp"

namespace waste::families {
namespace {

using namespace model;

class NgramBlock final : public Block {
 public:
  NgramBlock(const NgramEmbedding& spec, const Scope& scope);

  const char* kind() const override { return "n-grams"; }
  std::size_t scratch_floats_per_row() const override { return buffers_.floats_per_row(); }
  std::size_t tile_floats_per_row() const override { return recurrence_.tile_floats_per_row(); }
  void look_up(std::span<const Token> tokens, std::span<TableRow> all_rows) const override;
  void forward(const Step& step, Scratch scratch, ConstRows x, Rows y) const override;
  void settle(const kernels::FloatKernels& floats, State& state) const override {
    recurrence_.settle(state, [&](auto... stream) { convolve(floats, stream...); });
  }

 private:
  /// Adds to a row's streams their shares of the value, and leaves the norms of those in `keys`.
  void take_value(const kernels::FloatKernels& floats, std::span<float> streams, std::span<const float> value,
                  std::span<float> keys, std::span<float> queries) const;
  /// In place. Taps a dilation apart make one plain convolution for each remainder of the position.
  void convolve(const kernels::FloatKernels& floats, std::size_t stream, float* state, const Recurrence::Inputs& inputs,
                Rows) const;

  NgramHash hash_;
  std::size_t hidden_, streams_, all_, taps_, dilation_;
  TableNeed place_;
  Recurrence recurrence_;  ///< a stream's state is the next position's remainder, then a history for each remainder
  std::vector<const Matrix*> pieces_;
  std::vector<std::size_t> first_rows_;  ///< of each piece
  const Matrix &key_, &value_;
  BoundNorm key_norm_, query_norm_, taken_norm_;
  const Vector& weights_;
  Buffers<4> buffers_;
};

NgramBlock::NgramBlock(const NgramEmbedding& spec, const Scope& scope)
    : hash_(spec.hash),
      hidden_(scope.hidden()),
      streams_(spec.streams),
      all_(streams_ * hidden_),
      taps_(spec.taps),
      dilation_(hash_.multipliers.size()),
      place_(scope.table_rows(hash_.heads(), spec.row_width)),
      recurrence_(scope.state(), streams_, 1 + dilation_ * (taps_ - 1) * hidden_, {0, 0, hidden_}),
      key_(scope.matrix("key_proj", all_, hash_.heads() * spec.row_width)),
      value_(scope.output("value_proj", key_.cols())),
      key_norm_(scope.norm("norm_key", all_, spec.norm)),
      query_norm_(scope.norm("norm_query", all_, spec.norm)),
      taken_norm_(scope.norm("norm_conv", all_, spec.norm)),
      weights_(scope.vector({.name = "conv1d.weight", .shape = {all_, 1, taps_}, .noise = {0, 0.1F}}, true)),
      buffers_{{key_.cols(), hidden_, all_, all_}} {
  std::size_t rows = 0;
  for (const NgramEmbedding::Piece& piece : spec.pieces) {
    pieces_.push_back(
        &scope.matrix({"ple_embedding." + piece.name + ".weight", {piece.rows, spec.row_width}, TensorRole::table},
                      Matrix::Access::table));
    first_rows_.push_back(rows);
    rows += piece.rows;
  }
}

void NgramBlock::look_up(std::span<const Token> tokens, std::span<TableRow> all_rows) const {
  for (std::size_t head = 0; head < hash_.heads(); ++head) {
    const std::size_t row = hash_.row(tokens, head);
    const auto first = std::prev(std::ranges::upper_bound(first_rows_, row));
    all_rows[place_.rows + head] = {pieces_[first - first_rows_.begin()], row - *first};
  }
}

void NgramBlock::forward(const Step& step, Scratch scratch, ConstRows, Rows) const {
  const auto [looked_up, value, keys, queries] = scratch.take(buffers_);
  Compute& compute = step.compute;
  const kernels::FloatKernels& floats = compute.floats();
  for (std::size_t row = 0; row < step.rows(); ++row) {
    std::copy_n(step.streams.looked_up(row) + place_.values, looked_up.width, looked_up[row].begin());
  }
  compute.multiply(looked_up, {{key_, keys}, {value_, value}});
  compute.for_each_row(step.rows(), [&](std::size_t row) {
    take_value(floats, step.streams[row].first(all_), value[row], keys[row], queries[row]);
  });
  compute.parallel_for(streams_, [&](std::size_t stream, std::size_t worker) {
    const Rows taken = keys.columns(stream * hidden_, hidden_);
    recurrence_.forward(step, stream, worker, {Rows{}, Rows{}, taken}, taken,
                        [&](auto... run) { convolve(floats, run...); });
    for (std::size_t row = 0; row < step.rows(); ++row) {
      floats.add_scaled(1, taken[row], step.streams[row].subspan(stream * hidden_, hidden_));
    }
  });
}

void NgramBlock::take_value(const kernels::FloatKernels& floats, std::span<float> streams, std::span<const float> value,
                            std::span<float> keys, std::span<float> queries) const {
  constexpr float least_agreement = 1e-6F;
  normalise_streams(floats, key_norm_, hidden_, keys, keys);
  normalise_streams(floats, query_norm_, hidden_, streams, queries);
  for (std::size_t first = 0; first < all_; first += hidden_) {
    const std::span<float> key = keys.subspan(first, hidden_);
    const float agreement = floats.dot(key, queries.subspan(first, hidden_)) / std::sqrt(static_cast<float>(hidden_));
    float share =
        agreement == 0 ? 0 : std::copysign(std::sqrt(std::max(std::abs(agreement), least_agreement)), agreement);
    floats.sigmoid({&share, 1});
    floats.scale(share, value, key);
  }
  floats.add_scaled(1, keys, streams);
  normalise_streams(floats, taken_norm_, hidden_, keys, keys);
}

void NgramBlock::convolve(const kernels::FloatKernels& floats, std::size_t stream, float* state,
                          const Recurrence::Inputs& inputs, Rows) const {
  const Rows x = inputs[Recurrence::values];
  const ConstRows taps{weights_.values.data() + stream * hidden_, taps_, hidden_, all_};
  // The state may have come from a file.
  std::size_t remainder =
      state[0] >= 0 && state[0] < static_cast<float>(dilation_) ? static_cast<std::size_t>(state[0]) : 0;
  for (std::size_t row = 0; row < x.count; ++row, remainder = (remainder + 1) % dilation_) {
    const Rows history{state + 1 + remainder * (taps_ - 1) * hidden_, taps_ - 1, hidden_, hidden_};
    floats.short_convolution(taps, history, x.rows(row, 1));
  }
  state[0] = static_cast<float>(remainder);
}

}  // namespace

std::unique_ptr<Block> NgramEmbedding::declare(const Scope& layer) const {
  return std::make_unique<NgramBlock>(*this, layer.in("ple"));
}

}  // namespace waste::families
