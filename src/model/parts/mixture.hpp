#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/parts/expert_layout.hpp"
#include "model/parts/gated_mlp.hpp"
#include "model/parts/norm.hpp"
#include "model/parts/router.hpp"

namespace waste::model {

/// A mixture of experts. The routed ones go through the pipeline, and all else runs while they are read.
struct Mixture {
  struct Experts {
    std::size_t inner = 0;
    kernels::Activation activation;
    std::vector<ExpertLayout> layouts;  ///< alternatives
  };
  /// The routed experts work in a narrower space than the hidden state.
  struct Latent {
    std::size_t width = 0;
    std::optional<Norm> norm;  ///< applied once, to the weighted sum
  };

  std::string scope = "mlp";
  Router router;
  Experts experts;
  std::optional<GatedMlp> shared;
  std::optional<Latent> latent;

  std::unique_ptr<Block> declare(const Scope& layer) const;
};

}  // namespace waste::model
