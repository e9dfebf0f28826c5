#pragma once

#include <filesystem>

#include "waste/model.hpp"

namespace waste::text {

/// The settings in a container's generation_config.json, or greedy ones if there is none. Throws
/// ErrorCode::bad_file, naming the key, for a value of the wrong type or out of range.
Sampling read_published_sampling(const std::filesystem::path& container);

}  // namespace waste::text
