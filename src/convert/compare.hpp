#pragma once
// A container's weights against the checkpoint that it claims to be made from.

#include <cstddef>
#include <stop_token>
#include <string>

#include "container/container.hpp"
#include "convert/convert.hpp"
#include "model/inventory.hpp"

namespace waste::convert {

struct CompareOptions {
  std::string source;       ///< as Options::source
  std::size_t threads = 0;  ///< 0: every core
  Notes on_mismatch;        ///< a line for each tensor or expert
  PhaseProgress on_progress;
  std::stop_token stop;
  std::size_t step_weights = Options().step_weights;  ///< these two as in Options
  std::uint64_t expert_memory_bytes = encode_limit_bytes;
};

struct Comparison {
  double expert_error = 0;  ///< ‖W − Ŵ‖ / ‖W‖
  double trunk_error = 0;   ///< the same, over the quantised tensors
  std::size_t mismatches = 0;
};

/// Throws unless the container has every tensor and bank that its config calls for. Returns what that is.
model::Inventory require_complete(const container::Container& container);

/// Decodes every weight. A tensor or expert is a mismatch if it is further from the source than its format explains;
/// those that keep weights as published explain nothing. Throws if the source lacks a tensor or has it in another
/// shape.
Comparison compare(const container::Container& container, const CompareOptions& options);

}  // namespace waste::convert
