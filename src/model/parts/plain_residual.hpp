#pragma once

#include <memory>

#include "model/residual.hpp"

namespace waste::model {

/// One running sum, to which each sublayer adds `scale` times its output.
struct PlainResidual {
  float scale = 1;

  std::unique_ptr<Residual> declare(const Scope& scope) const;
};

}  // namespace waste::model
