#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "kernels/float_kernels.hpp"
#include "model/step.hpp"

namespace waste::model {

class Scope;

/// down · φ(gate · x, up · x) with trunk matrices: a dense layer, or the shared experts.
struct GatedMlp {
  std::string scope = "mlp";
  std::size_t inner = 0;
  kernels::Activation activation;
  std::string
      weight;  ///< if not empty, names a row beside `scope`; the sigmoid of its product with x weighs the result

  std::unique_ptr<Block> declare(const Scope& layer) const;
};

}  // namespace waste::model
