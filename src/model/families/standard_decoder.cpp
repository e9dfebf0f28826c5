#include "model/families/standard_decoder.hpp"

#include <algorithm>
#include <cmath>

#include "model/gated_mlp.hpp"

namespace waste::model {
namespace {

/// Refuses scaled and partial rotation, in each of the places where configs ask for it.
float plain_rope_theta(const Config& config) {
  float theta = config.positive("rope_theta", 10000);
  for (const char* key : {"rope_parameters", "rope_scaling"}) {
    const Config rope = config.child(key);
    rope.require("rope_type", R"("default")");
    rope.require("type", R"("default")");
    rope.require("partial_rotary_factor", "1");
    theta = rope.positive("rope_theta", theta);
    if (rope.has("rope_type") || rope.has("type")) continue;
    for (const std::string& unknown : rope.unread()) rope.refuse_key(unknown);
  }
  return theta;
}

}  // namespace

StandardDecoder::StandardDecoder(const Config& config, const Model& model) {
  for (const std::string& kind : config.texts("layer_types")) {
    if (kind != "full_attention" && kind != "attention") config.refuse_key("layer_types");
  }
  config.require("use_sliding_window", "false");
  if (config.has("use_sliding_window")) config.ignore({"sliding_window"});

  attention.hidden = model.hidden;
  attention.heads = config.count("num_attention_heads", 1, most_heads);
  attention.key_heads = config.count("num_key_value_heads", 1, attention.heads, attention.heads);
  attention.head_width = config.count("head_dim", 2, widest_head, model.hidden / attention.heads);
  if (attention.heads % attention.key_heads != 0)
    config.refuse("num_key_value_heads does not divide num_attention_heads");
  if (attention.head_width % 2 != 0) config.refuse("head_dim is odd");
  attention.rope_theta = plain_rope_theta(config);
  config.require("rotary_dim", std::to_string(attention.head_width));
  attention.score_scale = 1 / std::sqrt(static_cast<float>(attention.head_width));
  attention.epsilon = model.epsilon;
}

void StandardDecoder::describe_experts(const Config& config, std::string_view intermediate_key, Model& model) {
  RoutedExperts& experts = model.experts;
  experts.count = config.count(config.has("num_local_experts") ? "num_local_experts" : "num_experts", 1, most_experts);
  experts.top_k = config.count("num_experts_per_tok", 1, std::min(experts.count, most_chosen_experts));
  experts.width = model.hidden;
  experts.intermediate = config.count(intermediate_key, 1);
}

void StandardDecoder::assemble(const Config& config, Model& model) const {
  Weights& weights = model.weights;
  for (std::size_t layer = 0; layer < model.layers; ++layer) {
    const std::string scope = layer_scope(layer);
    const Inlet to_mixer(weights.norm(scope + "input_layernorm.weight", model.hidden), model.epsilon);
    model.sublayers.push_back(
        {"attention", to_mixer,
         std::make_unique<GroupedAttention>(attention, scope + "self_attn.", weights, model.state)});

    const Vector& norm = weights.norm(scope + "post_attention_layernorm.weight", model.hidden);
    const Inlet to_feed_forward(norm, model.epsilon);
    if (is_dense && is_dense(layer)) {
      model.sublayers.push_back({"dense", to_feed_forward,
                                 std::make_unique<GatedMlp>(model.hidden, config.count("intermediate_size", 1),
                                                            kernels::Activation{}, scope + "mlp.", weights)});
      continue;
    }
    Router router{.renormalise = renormalise};
    if (!router_name.empty()) {
      router.matrix = &weights.matrix(scope + std::string(router_name), model.experts.count, model.hidden,
                                      Matrix::Access::any_time, TensorRole::router);
    }
    model.add_mixture(layer, to_feed_forward, norm, router);
  }
  model.add_head(config.flag("tie_word_embeddings"));
}

}  // namespace waste::model
