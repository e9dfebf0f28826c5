#pragma once

#include <string>
#include <vector>

#include "model/state_shape.hpp"
#include "waste/model.hpp"

namespace waste::engine {

/// The costs and fall-backs of a plan that a user would want to know of, a line each.
std::vector<std::string> opening_notes(const EngineOptions& options, const ModelInfo& info, const MemoryPlan& plan,
                                       const model::StateShape& state, bool has_direct_io);

}  // namespace waste::engine
