#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "cli/flags/flags.hpp"
#include "waste/engine.hpp"

namespace waste::cli {

/// Adds --image.
void declare_images(Flags& flags, std::vector<std::filesystem::path>& files);

/// Throws, having read little, if `model` takes no images or the files hold more than `room_bytes` together.
std::vector<Image> read_images(std::span<const std::filesystem::path> files, const std::filesystem::path& model,
                               std::uint64_t room_bytes);

std::uint64_t total_bytes(std::span<const Image> images);

}  // namespace waste::cli
