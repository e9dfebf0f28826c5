#include "model/families/standard_decoder.hpp"

namespace waste::model {

void assemble_olmoe(const Config& config, Model& model) {
  StandardDecoder::describe_experts(config, "intermediate_size", model);
  model.experts.sources =
      separate_experts(model.experts, "mlp.experts.", {"gate_proj.weight", "up_proj.weight", "down_proj.weight"});

  StandardDecoder decoder(config, model);
  decoder.attention.query_key_norm = GroupedAttentionShape::Norm::across_heads;
  decoder.attention.clip = config.positive("clip_qkv", 0);
  config.require("use_qk_norm", "true");
  decoder.router_name = "mlp.gate.weight";
  decoder.renormalise = config.flag("norm_topk_prob");
  decoder.assemble(config, model);
}

}  // namespace waste::model
