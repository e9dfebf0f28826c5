#pragma once

#include <cstddef>
#include <functional>
#include <stop_token>
#include <string_view>

#include "container/container.hpp"
#include "waste/model.hpp"

namespace waste::container {

struct AuditOptions {
  std::function<void(std::string_view)> on_damage;  ///< a line for each damaged or unreadable part
  Progress on_progress;                             ///< in bytes
  std::stop_token stop;
};

struct AuditReport {
  std::size_t records = 0;
  std::size_t tensors = 0;
  std::size_t codebook_blocks = 0;  ///< one a layer
  std::size_t damaged = 0;
  /// Tensors and codebook blocks that have no checksum, as in WASTE's own containers. They are only seen to be finite.
  std::size_t without_checksum = 0;
};

/// Reads the whole container, on the calling thread, going on past damage. Throws if stopped.
AuditReport audit(const Container& container, const AuditOptions& options = {});

}  // namespace waste::container
