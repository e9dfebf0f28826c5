#pragma once
// Symbolic links, and on Windows junctions too. Use these: std::filesystem sees neither there.

#include <filesystem>

namespace waste::io {

/// Of the name itself: `symlink` for a link, wherever it leads. `none` if it cannot be told.
std::filesystem::file_type entry_type(const std::filesystem::path& path);

/// Whether the name is taken, even by a link that leads nowhere.
inline bool has_entry(const std::filesystem::path& path) {
  return entry_type(path) != std::filesystem::file_type::not_found;
}

inline bool is_link(const std::filesystem::path& path) {
  return entry_type(path) == std::filesystem::file_type::symlink;
}

/// Absolute, or relative to the link's directory. Empty if it is no link, or on Windows one that leads nowhere.
std::filesystem::path link_target(const std::filesystem::path& path);

/// Absolute, and through no link. Empty if nothing is there.
std::filesystem::path real_path(const std::filesystem::path& path);

}  // namespace waste::io
