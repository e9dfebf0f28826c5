#pragma once
// usage.waste: the experts worth preloading. Only a hint, so nothing in it is ever an error.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "container/manifest.hpp"

namespace waste::container {

struct ExpertUsage {
  std::size_t layer = 0;
  std::size_t expert = 0;
  std::uint32_t hits = 0;

  bool operator==(const ExpertUsage&) const = default;
};

/// The container's experts that the list names, once each, in the order to preload them: most hits first.
std::vector<ExpertUsage> parse_usage(std::span<const std::byte> bytes, const Manifest& manifest);
/// The same; empty if the file is missing or unreadable.
std::vector<ExpertUsage> read_usage(const std::filesystem::path& path, const Manifest& manifest);

/// Replaces the file atomically. Throws if it is not such a list.
void write_usage(const std::filesystem::path& path, std::span<const ExpertUsage> usage);

}  // namespace waste::container
