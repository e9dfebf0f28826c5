#pragma once

#include <memory>
#include <string>

#include "model/residual.hpp"

namespace waste::model {

/// One running sum, to which each sublayer adds `scale` times its output.
struct PlainResidual {
  float scale = 1;
  std::string
      layer_factor;  ///< if not empty, names a number in each layer that multiplies the sum after its second sublayer

  std::unique_ptr<Residual> declare(const Scope& scope) const;
};

}  // namespace waste::model
