#pragma once

#include <filesystem>
#include <optional>

namespace waste {

/// What a path whose first part is ~ stands for. Nothing for any other, or if the user has no home.
std::optional<std::filesystem::path> expand_home(const std::filesystem::path& path);

}  // namespace waste
