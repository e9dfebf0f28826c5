#include "model/inventory.hpp"

#include <algorithm>

#include "model/parts/attention.hpp"
#include "model/parts/mixture.hpp"
#include "model/residual.hpp"
#include "model/spec.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::model {
namespace {

Mixture mixture_of(std::size_t experts) {
  return {.router = {.count = experts, .top_k = 2},
          .experts = {.inner = 8, .layouts = {separate("experts.{}"), stacked("gate_up", "down")}}};
}

}  // namespace

TEST_CASE("parts that no family combines declare their tensors, banks and state side by side") {
  ModelSpec spec{.hidden = 16, .vocab = 10};
  spec.add_layer(
      {}, Attention{.heads = GroupedHeads{.heads = 4, .key_heads = 2, .width = 6}, .gate = Attention::Gate::projected},
      GatedMlp{.inner = 8});
  spec.add_layer({}, Attention{.heads = LatentHeads{.heads = 2, .key_width = 4, .value_width = 4, .latent_width = 5}},
                 mixture_of(4));
  const Inventory inventory = take_inventory(spec);

  const auto gate = std::ranges::find(inventory.trunk, "model.layers.0.self_attn.g_proj.weight", &TensorNeed::name);
  REQUIRE(gate != inventory.trunk.end());
  CHECK(gate->shape == std::vector<std::size_t>{24, 16});
  CHECK(inventory.state.values_per_position() == 2 * 12 + 5);

  REQUIRE(inventory.bank_layers() == std::vector<std::size_t>{1});
  const Source& up = inventory.banks[0].sources[1];
  CHECK(up.at(0).of_expert(3).name == "model.layers.1.mlp.experts.3.up_proj.weight");
  CHECK(up.at(1).of_expert(3).first_row == 3 * 16 + 8);
}

TEST_CASE("banks that one container cannot hold are refused") {
  ModelSpec spec{.hidden = 16, .vocab = 10};
  for (const std::size_t experts : {4, 6}) spec.add_layer({}, GatedMlp{.inner = 8}, mixture_of(experts));
  CHECK_THROWS_WITH(take_inventory(spec), mentions("differ"));
}

}  // namespace waste::model
