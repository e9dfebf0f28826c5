#include "model/network.hpp"

#include <algorithm>
#include <utility>

#include "model/scope.hpp"

namespace waste::model {
namespace {

/// Of the noise in a head, so that logits differ enough for sampling to have favourites.
constexpr float head_gain = 2;

}  // namespace

Network::Network(ModelSpec spec) : spec_(std::move(spec)) {
  const Scope scope(spec_, inventory_, weights_);
  const Spread noise = spec_.head.tied ? spread_for_products(spec_.hidden, head_gain) : Spread{};
  embedding_ =
      &scope.matrix({spec_.embedding.name + ".weight", {spec_.vocab, spec_.hidden}, TensorRole::embedding, noise},
                    Matrix::Access::by_row);
  residual_ = spec_.residual.declare(scope);
  for (std::size_t layer = 0, sublayers = 0; layer < spec_.layers.size(); sublayers += spec_.layers[layer++].size()) {
    declare_layer(scope.in_layer(layer), sublayers);
  }
  declare_head(scope);

  ScratchNeed& scratch = inventory_.scratch;
  scratch.stream_width = residual_->width() + inventory_.tables.values;
  for (const std::vector<Sublayer>& layer : layers_) {
    for (const Sublayer& sublayer : layer) {
      scratch.block_floats = std::max(scratch.block_floats, sublayer.block->scratch_floats_per_row());
      scratch.tile_floats = std::max(scratch.tile_floats, sublayer.block->tile_floats_per_row());
      if (sublayer.block->router() != nullptr) mixtures_.push_back(&sublayer);
    }
  }
}

void Network::declare_layer(const Scope& scope, std::size_t first_index) {
  const std::vector<SublayerSpec>& specs = spec_.layers[scope.layer()];
  std::vector<Sublayer>& layer = layers_.emplace_back();
  const std::size_t together = spec_.norms_first ? specs.size() : 1;
  for (std::size_t first = 0; first < specs.size(); first += together) {
    const std::size_t end = first + together;
    for (std::size_t i = first; i < end; ++i) {
      layer.push_back({first_index + i, scope.norm(specs[i].norm_name, spec_.hidden, specs[i].norm)});
    }
    for (std::size_t i = first; i < end; ++i) residual_->declare_sublayer(scope, i);
    for (std::size_t i = first; i < end; ++i) layer[i].block = specs[i].part.declare(scope);
  }
}

void Network::declare_head(const Scope& scope) {
  const Head& head = spec_.head;
  // With random signs here, a head of noise that is tied to the embedding does not just repeat its input.
  final_norm_ = scope.norm(head.norm_name, spec_.hidden, head.norm, true);
  head_ = head.tied ? &weights_.matrix(embedding_->name, spec_.vocab, spec_.hidden)
                    : &scope.matrix({head.name + ".weight",
                                     {spec_.vocab, spec_.hidden},
                                     TensorRole::head,
                                     spread_for_products(spec_.hidden, head_gain)},
                                    Matrix::Access::whole);
  residual_->declare_finish(scope);
}

void Network::look_up(std::span<const Token> tokens, std::span<TableRow> rows) const {
  for (const std::vector<Sublayer>& layer : layers_) {
    for (const Sublayer& sublayer : layer) sublayer.block->look_up(tokens, rows);
  }
}

void Network::settle(const kernels::FloatKernels& floats, State& state) const {
  if (state.owed_rows() == 0) return;
  for (const std::vector<Sublayer>& layer : layers_) {
    for (const Sublayer& sublayer : layer) sublayer.block->settle(floats, state);
  }
  state.clear_debt();
}

}  // namespace waste::model
