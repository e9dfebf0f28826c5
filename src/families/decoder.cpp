#include "families/decoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "container/manifest.hpp"

namespace waste::families {
namespace {

/// Containers hold the slices, so this rule is part of the format.
std::size_t slice_width(std::size_t intermediate) {
  for (std::size_t width = 256; width < intermediate; width += 64) {
    if (intermediate % width == 0 && intermediate / width <= most_chosen_experts) return width;
  }
  return intermediate;
}

void require_one_for_each_layer(const Config& c, std::string_view key, std::size_t listed) {
  if (listed == layer_count(c)) return;
  c.refuse(fmt::format("{} lists {} layers but num_hidden_layers is {}", key, listed, layer_count(c)));
}

}  // namespace

std::size_t layer_count(const Config& c) { return c.count("num_hidden_layers", 1, container::max_layers); }

Norm rms_norm(const Config& c, float default_epsilon) {
  const float epsilon = c.positive("rms_norm_eps", default_epsilon);
  if (epsilon >= 1) c.refuse_key("rms_norm_eps");
  return {epsilon};
}

ModelSpec decoder(const Config& c, Norm norm, bool tied_by_default) {
  // Read first: GCC 12 destroys the defaulted `embedding` twice if an initialiser after it throws.
  const bool tied = c.child("_outer").flag("tie_word_embeddings", c.flag("tie_word_embeddings", tied_by_default));
  const char* length_key = c.has("max_position_embeddings") ? "max_position_embeddings" : "model_max_length";
  return {.hidden = c.count("hidden_size", 1),
          .vocab = c.count("vocab_size", 1, std::size_t{1} << 24),
          .trained_context = c.count(length_key, 0, std::size_t{1} << 53),
          .end_tokens = (c.has("eos_token_id") ? c : c.child("_outer")).token_ids("eos_token_id"),
          .head = {.norm = norm, .tied = tied}};
}

std::vector<bool> marked_layers(const Config& c, std::string_view key, std::string_view usual,
                                std::string_view marked) {
  std::vector<bool> marks;
  for (const std::string& kind : c.texts(key)) {
    if (kind != usual && kind != marked)
      c.refuse(fmt::format("{} has a layer of {:.40}, which is not supported", key, kind));
    marks.push_back(kind == marked);
  }
  if (c.has(key)) require_one_for_each_layer(c, key, marks.size());
  return marks;
}

std::vector<bool> flagged_layers(const Config& c, const Config& within, std::string_view key) {
  std::vector<bool> flags;
  for (const float flag : within.numbers(key)) {
    if (flag != 0 && flag != 1) within.refuse_key(key);
    flags.push_back(flag == 1);
  }
  if (within.has(key)) require_one_for_each_layer(c, key, flags.size());
  return flags;
}

std::vector<bool> full_attention_layers(const Config& c, std::string_view other, std::size_t period) {
  std::vector<bool> full = marked_layers(c, "layer_types", other, "full_attention");
  while (full.size() < layer_count(c)) full.push_back((full.size() + 1) % period == 0);
  return full;
}

std::vector<bool> indexed_layers(const Config& c, std::size_t period) {
  const std::vector<std::string> kinds = c.texts("layer_types");
  for (const char* name : {"indexed_attention", "deepseek_sparse_attention", "qwen_sparse_attention"}) {
    if (std::ranges::count(kinds, name) > 0) return marked_layers(c, "layer_types", "linear_attention", name);
  }
  return full_attention_layers(c, "linear_attention", period);
}

std::size_t kept_groups(const Config& c, std::string_view key, std::size_t fallback, std::size_t group) {
  const std::size_t positions = c.count(key, 1, Config::max_width, fallback);
  if (positions % group != 0) c.refuse(fmt::format("{} is not a whole number of groups of {}", key, group));
  return positions / group;
}

GroupedHeads head_sizes(const Config& c, std::size_t default_width) {
  const std::size_t heads = c.count("num_attention_heads", 1, most_heads);
  if (default_width == 0) default_width = c.count("hidden_size", 1) / heads;
  const GroupedHeads spec{.heads = heads,
                          .key_heads = c.count("num_key_value_heads", 1, heads, heads),
                          .width = c.count("head_dim", 2, widest_head, default_width)};
  if (heads % spec.key_heads != 0) c.refuse("num_key_value_heads does not divide num_attention_heads");
  return spec;
}

GroupedHeads grouped_heads(const Config& c, std::size_t default_width) {
  for (const std::string& kind : c.texts("layer_types")) {
    if (kind != "full_attention" && kind != "attention") c.refuse_key("layer_types");
  }
  c.require("use_sliding_window", "false");
  if (c.has("use_sliding_window")) c.ignore({"sliding_window"});
  return head_sizes(c, default_width);
}

LatentHeads latent_heads(const Config& c, Norm norm, std::size_t default_query_rank) {
  const std::size_t shared_width = c.count("qk_rope_head_dim", 0, widest_head - 1);
  const LatentHeads heads{
      .heads = c.count("num_attention_heads", 1, most_heads),
      .key_width = c.count("qk_nope_head_dim", shared_width == 0 ? 1 : 0),
      .shared_width = shared_width,
      .value_width = c.count("v_head_dim", 1),
      .latent_width = c.count("kv_lora_rank", 1, widest_head - shared_width),
      .query_rank = c.count("q_lora_rank", 0, Config::max_width, c.is_null("q_lora_rank") ? 0 : default_query_rank),
      .norm = norm};
  c.product(heads.heads, heads.key_width + std::max(shared_width, heads.value_width));
  return heads;
}

Attention biased_attention(const Config& c, GroupedHeads heads, Rotary rotation, bool biased_by_default) {
  heads.biases = c.flag("attention_bias", biased_by_default);
  return {.heads = heads, .rotary = std::move(rotation), .output_bias = heads.biases};
}

Router softmax_router(const Config& c, bool renormalise, std::string_view top_k_key) {
  const std::size_t count =
      c.count(c.has("num_local_experts") ? "num_local_experts" : "num_experts", 1, container::max_experts);
  return {
      .count = count, .top_k = c.count(top_k_key, 1, std::min(count, most_chosen_experts)), .renormalise = renormalise};
}

std::vector<ExpertLayout> usual_expert_layouts() {
  return {separate("experts.{}"), stacked("experts.gate_up_proj", "experts.down_proj")};
}

std::vector<ExpertLayout> numbered_expert_layouts() {
  return {separate("experts.{}", "w1", "w3", "w2"), stacked("experts.gate_up_proj", "experts.down_proj")};
}

void respell_kda(ModelSpec& model) {
  model.respellings.push_back({".forget_gate.", "."});
  model.fusions.push_back({".conv1d.weight", {".q_conv1d.weight", ".k_conv1d.weight", ".v_conv1d.weight"}});
}

void split_into_shards(ModelSpec& model, std::string_view name, std::size_t count) {
  for (const char* ending : {"weight", "scale", "weight_scale_inv"}) {
    Fusion& fusion = model.fusions.emplace_back();
    fusion.ending = fmt::format(".{}.{}", name, ending);
    for (std::size_t shard = 0; shard < count; ++shard)
      fusion.parts.push_back(fmt::format(".{}.{}.{}", name, shard, ending));
  }
}

Mixture sliced_block(const Config& c, kernels::Activation activation) {
  const std::size_t whole = c.count("intermediate_size", 1);
  const std::size_t slices = whole / slice_width(whole);
  return {.router = {.count = slices, .top_k = slices, .choice = Router::Choice::all},
          .experts = {whole / slices, activation, {sliced()}}};
}

}  // namespace waste::families
