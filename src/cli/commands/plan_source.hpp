#pragma once

#include <filesystem>

namespace waste::cli {

/// The container or config.json that `model` stands for. For a name on the hub, that is a download.
std::filesystem::path plannable_path(const std::filesystem::path& model);

}  // namespace waste::cli
