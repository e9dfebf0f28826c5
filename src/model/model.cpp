#include "model/model.hpp"

#include <algorithm>

#include "model/families/families.hpp"
#include "model/unsupported.hpp"
#include "support/fail.hpp"

namespace waste::model {
namespace {

/// WASTE's containers need not name a type.
std::string declared_type(const Config& config) {
  const Config outer = config.child("_outer");
  std::string type = config.text("model_type", outer.text("model_type", "kimi_linear"));
  return type == "kimi_k3" ? "kimi_linear" : type;
}

}  // namespace

Model::Model(const Json& json, std::string_view source) {
  const Config config(json, source);
  const std::string type = declared_type(config);
  const auto* family = std::ranges::find(families, type, &Family::model_type);
  if (family == families.end()) {
    std::string known;
    for (const Family& each : families) known += fmt::format("{}{}", known.empty() ? "" : ", ", each.model_type);
    config.refuse(fmt::format("model_type \"{:.60}\" is not supported; these are: {}", type, known));
  }

  layers = config.count("num_hidden_layers", 1, Inlet::most_finished);
  hidden = config.count("hidden_size", 1);
  vocab = config.count("vocab_size", 1, std::size_t{1} << 24);
  epsilon = config.positive("rms_norm_eps", family->default_epsilon);
  if (epsilon >= 1) fail(ErrorCode::bad_file, "{}: rms_norm_eps is {} but must be below 1", source, epsilon);
  end_tokens = (config.has("eos_token_id") ? config : config.child("_outer")).token_ids("eos_token_id");
  trained_context = config.count(config.has("max_position_embeddings") ? "max_position_embeddings" : "model_max_length",
                                 0, std::size_t{1} << 53);
  architecture = type;
  embedding =
      &weights.matrix("model.embed_tokens.weight", vocab, hidden, Matrix::Access::by_row, TensorRole::embedding);
  family->assemble(config, *this);
  refuse_unread_settings(config);
}

void Model::add_mixture(std::size_t layer, const Inlet& inlet, const Vector& input_norm, const Router& router,
                        std::unique_ptr<Block> shared, const ExpertLatent& latent) {
  auto mixture = std::make_unique<Mixture>(last_mixture_, input_norm, router, std::move(shared), latent);
  last_mixture_ = mixture.get();
  sublayers.push_back({"experts", inlet, std::move(mixture)});
  experts.layers.push_back(layer);
}

Inlet& Model::add_head(bool tied) {
  outlet.emplace(weights.norm("model.norm.weight", hidden), epsilon);
  head = &weights.matrix(tied ? embedding->name : "lm_head.weight", vocab, hidden, Matrix::Access::whole,
                         TensorRole::head);
  return *outlet;
}

bool is_derived_tensor(std::string_view name) {
  const auto is_table = [&](std::string_view table) { return name.ends_with(fmt::format("rotary_emb.{}", table)); };
  return is_table("inv_freq") || is_table("original_inv_freq") || is_table("cos_cached") || is_table("sin_cached");
}

CheckpointPlan plan_checkpoint(const Json& config, std::string_view source) {
  const Model model(config, source);
  return {.architecture = model.architecture,
          .is_kimi = model.is_kimi,
          .trunk = model.weights.needs(),
          .moe_layers = model.experts.layers,
          .experts = model.experts.count,
          .expert_width = model.experts.width,
          .expert_intermediate = model.experts.intermediate,
          .expert_sources = model.experts.sources};
}

}  // namespace waste::model
