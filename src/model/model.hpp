#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint_plan.hpp"
#include "model/config.hpp"
#include "model/mixture.hpp"
#include "model/residual.hpp"
#include "model/step.hpp"
#include "model/weights.hpp"

namespace waste::model {

/// A block and the way into it. A layer is two: a token mixer, then a feed-forward block.
struct Sublayer {
  const char* kind;  ///< for the timeline
  Inlet inlet;
  std::unique_ptr<Block> block;
};

/// The routed experts, which are alike in every MoE layer.
struct RoutedExperts {
  std::vector<std::size_t> layers;
  std::size_t count = 0;
  std::size_t top_k = 0;
  std::size_t width = 0;
  std::size_t intermediate = 0;
  kernels::Activation activation;
  ExpertSources sources;
};

/// A text model as its family assembles it from a config. Building one reads no weights and takes little memory.
struct Model {
  /// `config` is in the manifest's flat or flattened form. Throws, naming `source` and the key.
  Model(const Json& config, std::string_view source);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  /// For families. Layer ℓ's feed-forward block is a mixture.
  void add_mixture(std::size_t layer, const Inlet& inlet, const Vector& input_norm, const Router& router,
                   std::unique_ptr<Block> shared = nullptr, const ExpertLatent& latent = {});
  /// For families, after the last layer. Returns the way to the head.
  Inlet& add_head(bool tied);

  std::string architecture;
  bool is_kimi = false;
  std::size_t layers = 0;
  std::size_t hidden = 0;
  std::size_t vocab = 0;
  std::size_t trained_context = 0;  ///< 0 if the config does not say
  float epsilon = 0;
  std::vector<std::size_t> end_tokens;

  float embedding_scale = 1;
  float residual_scale = 1;
  float logit_scale = 1;
  std::size_t finished_sums = 0;  ///< of Attention Residuals, after the last layer

  Weights weights;
  StateShape state;
  RoutedExperts experts;
  const Matrix* embedding = nullptr;
  std::vector<Sublayer> sublayers;
  std::optional<Inlet> outlet;
  const Matrix* head = nullptr;

 private:
  Mixture* last_mixture_ = nullptr;
};

}  // namespace waste::model
