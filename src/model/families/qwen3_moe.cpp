#include <algorithm>

#include "model/families/standard_decoder.hpp"

namespace waste::model {

void assemble_qwen3_moe(const Config& config, Model& model) {
  StandardDecoder::describe_experts(config, "moe_intermediate_size", model);
  model.experts.sources =
      separate_experts(model.experts, "mlp.experts.", {"gate_proj.weight", "up_proj.weight", "down_proj.weight"});

  StandardDecoder decoder(config, model);
  decoder.attention.query_key_norm = GroupedAttentionShape::Norm::per_head;
  config.require("use_qk_norm", "true");
  config.ignore({"sliding_window"});  // only use_sliding_window turns it on
  decoder.router_name = "mlp.gate.weight";
  decoder.renormalise = config.flag("norm_topk_prob");
  decoder.is_dense = [listed = config.counts("mlp_only_layers"),
                      period = config.count("decoder_sparse_step", 1, Config::max_width, 1)](std::size_t layer) {
    return std::ranges::count(listed, layer) > 0 || (layer + 1) % period != 0;
  };
  decoder.assemble(config, model);
}

}  // namespace waste::model
