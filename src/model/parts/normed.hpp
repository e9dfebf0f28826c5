#pragma once

#include <memory>
#include <string>

#include "model/any_spec.hpp"
#include "model/parts/norm.hpp"
#include "model/step.hpp"

namespace waste::model {

/// A part whose output is normalised.
struct Normed {
  AnySpec<Block> part;
  std::string norm_name;
  Norm norm;
  /// If not empty, names factors that multiply the part's input: the weight of its own norm, where several parts share
  /// one that has none.
  std::string input_factors;

  std::unique_ptr<Block> declare(const Scope& layer) const;
};

}  // namespace waste::model
