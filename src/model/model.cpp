#include "model/model.hpp"

#include <algorithm>

#include "model/families/families.hpp"
#include "support/fail.hpp"

namespace waste::model {

Model::Model(const Json& json, std::string_view source) {
  const Config config(json, source);
  // WASTE's containers need not name a type.
  const std::string type = config.text("model_type", "kimi_linear");
  const auto* family = std::ranges::find(families, type, &Family::model_type);
  if (family == families.end() && config.has("kv_lora_rank") && config.has("linear_attn_config")) {
    family = families.begin();
  }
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
  end_tokens = (config.has("eos_token_id") ? config : config.child("_outer")).counts("eos_token_id");
  architecture = type;
  embedding =
      &weights.matrix("model.embed_tokens.weight", vocab, hidden, Matrix::Access::by_row, TensorRole::embedding);
  family->assemble(config, *this);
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
