#include "model/families/standard_decoder.hpp"

namespace waste::model {

void assemble_granite_moe(const Config& config, Model& model) {
  model.embedding_scale = config.positive("embedding_multiplier", 1);
  model.residual_scale = config.positive("residual_multiplier", 1);
  model.logit_scale = 1 / config.positive("logits_scaling", 1);

  StandardDecoder::describe_experts(config, "intermediate_size", model);
  // A layer's experts are two tensors: every expert's gate and up in turn, and every expert's down.
  model.experts.sources = [count = model.experts.count, wide = model.hidden, inner = model.experts.intermediate](
                              std::size_t layer, std::size_t expert) {
    const std::string input = layer_scope(layer) + "block_sparse_moe.input_linear.weight";
    const std::string output = layer_scope(layer) + "block_sparse_moe.output_linear.weight";
    return std::array<ExpertSource, 3>{{{input, {count, 2 * inner, wide}, 2 * expert * inner},
                                        {input, {count, 2 * inner, wide}, (2 * expert + 1) * inner},
                                        {output, {count, wide, inner}, expert * wide}}};
  };

  StandardDecoder decoder(config, model);
  decoder.attention.score_scale = config.positive("attention_multiplier", 1);
  decoder.router_name = "block_sparse_moe.router.layer.weight";
  decoder.renormalise = true;
  decoder.assemble(config, model);
}

}  // namespace waste::model
