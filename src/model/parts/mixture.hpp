#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/any_spec.hpp"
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
    /// If not empty, name the biases, which stay in the trunk: [expert][row][gate, up] and [expert][row].
    std::string gate_up_biases;
    std::string down_biases;
    std::string input_factors;  ///< if not empty, names a vector that multiplies their input
    std::string norm_name;      ///< if not empty, names a norm that is applied once, to the weighted sum
    Norm norm;
  };

  std::string scope = "mlp";
  Router router;
  Experts experts;
  std::optional<AnySpec<Block>> shared;  ///< its output is added
  std::size_t latent_width = 0;          ///< if not 0, the routed experts work in a space this narrow

  std::unique_ptr<Block> declare(const Scope& layer) const;
};

}  // namespace waste::model
