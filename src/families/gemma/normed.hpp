#pragma once

#include <memory>
#include <string>

#include "model/any_spec.hpp"
#include "model/parts/norm.hpp"
#include "model/step.hpp"

namespace waste::families {

/// A part whose output is normalised.
struct Normed {
  model::AnySpec<model::Block> part;
  std::string norm_name;
  model::Norm norm;
  /// If not empty, names factors that multiply the part's input: the weight of its own norm, where several parts share
  /// one that has none.
  std::string input_factors;

  std::unique_ptr<model::Block> declare(const model::Scope& layer) const;
};

}  // namespace waste::families
