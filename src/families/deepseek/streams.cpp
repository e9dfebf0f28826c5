#include "families/deepseek/streams.hpp"

#include <utility>

#include "model/parts/hyper_connections.hpp"

namespace waste::families {

void use_hyper_connections(const Config& c, Norm norm, ModelSpec& model, std::string collapse_name) {
  model.residual = HyperConnections{.streams = c.count("hc_mult", 1, HyperConnections::most_streams, 4),
                                    .sinkhorn_rounds = c.count("hc_sinkhorn_iters", 1, 1000, 20),
                                    .epsilon = c.positive("hc_eps", 1e-6F),
                                    .norm_epsilon = norm.epsilon,
                                    .collapse_name = std::move(collapse_name)};
  model.respellings.push_back({".attn_hc.", ".hc_attn_"});
  model.respellings.push_back({".ffn_hc.", ".hc_ffn_"});
  model.respellings.push_back({".hc_head.hc_", ".hc_head_"});
}

kernels::Activation clamped_swiglu(const Config& c) {
  return {.kind = kernels::Activation::Kind::silu_of_clamped, .limit = c.positive("swiglu_limit", 10)};
}

}  // namespace waste::families
