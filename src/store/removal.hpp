#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "store/store.hpp"

namespace waste::store {

struct Removal {
  std::uint64_t freed_bytes = 0;
  /// The user's own files, and what links led to.
  std::vector<std::filesystem::path> kept;
};

/// Deletes what the store made of a model, and any unfinished pull of it. Of a link, only the link goes. Throws, having
/// deleted nothing, if the model is being written, or if the user put it there.
Removal remove_model(const Store& store, const Entry& entry);

/// Deletes an unfinished pull, whose lock the caller holds.
void remove_partial(const std::filesystem::path& partial);

}  // namespace waste::store
