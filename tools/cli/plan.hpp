#pragma once

#include "waste/model.hpp"

namespace waste::cli {

/// Throws if an engine would refuse to open with this plan.
void require_floor(const MemoryPlan& memory);

}  // namespace waste::cli
