#include "families/decoder.hpp"

#include <algorithm>
#include <string>

#include "container/manifest.hpp"

namespace waste::families {

std::size_t layer_count(const Config& c) { return c.count("num_hidden_layers", 1, container::max_layers); }

Norm rms_norm(const Config& c, float default_epsilon) {
  const float epsilon = c.positive("rms_norm_eps", default_epsilon);
  if (epsilon >= 1) c.refuse_key("rms_norm_eps");
  return {epsilon};
}

ModelSpec decoder(const Config& c, Norm norm) {
  const char* length_key = c.has("max_position_embeddings") ? "max_position_embeddings" : "model_max_length";
  return {.hidden = c.count("hidden_size", 1),
          .vocab = c.count("vocab_size", 1, std::size_t{1} << 24),
          .trained_context = c.count(length_key, 0, std::size_t{1} << 53),
          .end_tokens = (c.has("eos_token_id") ? c : c.child("_outer")).token_ids("eos_token_id"),
          .head = {.norm = norm, .tied = c.flag("tie_word_embeddings")}};
}

GroupedHeads grouped_heads(const Config& c) {
  for (const std::string& kind : c.texts("layer_types")) {
    if (kind != "full_attention" && kind != "attention") c.refuse_key("layer_types");
  }
  c.require("use_sliding_window", "false");
  if (c.has("use_sliding_window")) c.ignore({"sliding_window"});

  const std::size_t heads = c.count("num_attention_heads", 1, most_heads);
  const GroupedHeads spec{.heads = heads,
                          .key_heads = c.count("num_key_value_heads", 1, heads, heads),
                          .width = c.count("head_dim", 2, widest_head, c.count("hidden_size", 1) / heads)};
  if (heads % spec.key_heads != 0) c.refuse("num_key_value_heads does not divide num_attention_heads");
  return spec;
}

Rotary rotary(const Config& c, std::size_t head_width) {
  if (head_width % 2 != 0) c.refuse("head_dim is odd");
  c.require("rotary_dim", std::to_string(head_width));
  float theta = c.positive("rope_theta", 10000);
  for (const char* key : {"rope_parameters", "rope_scaling"}) {
    const Config rope = c.child(key);
    rope.require("rope_type", R"("default")");
    rope.require("type", R"("default")");
    rope.require("partial_rotary_factor", "1");
    theta = rope.positive("rope_theta", theta);
    if (rope.has("rope_type") || rope.has("type")) continue;
    for (const std::string& unknown : rope.unread()) rope.refuse_key(unknown);
  }
  return {head_width, theta};
}

Router softmax_router(const Config& c, bool renormalise) {
  const std::size_t count =
      c.count(c.has("num_local_experts") ? "num_local_experts" : "num_experts", 1, container::max_experts);
  return {.count = count,
          .top_k = c.count("num_experts_per_tok", 1, std::min(count, most_chosen_experts)),
          .renormalise = renormalise};
}

std::vector<ExpertLayout> usual_expert_layouts() {
  return {separate("experts.{}"), stacked("experts.gate_up_proj", "experts.down_proj")};
}

}  // namespace waste::families
