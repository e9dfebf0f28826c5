#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>

namespace waste {

/// The end of a message about a full context. `trained` is ModelInfo::trained_context.
inline std::string context_advice(std::size_t context, std::size_t trained) {
  if (trained == 0) return "; raise --ctx";
  if (context < trained) return fmt::format("; raise --ctx, up to the model's trained length of {}", trained);
  return fmt::format("; the model's trained length is {}, and a larger --ctx gives poor answers", trained);
}

}  // namespace waste
