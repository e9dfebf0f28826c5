#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace waste {

/// A whole file or pipe. Throws, naming it, if it cannot be read or holds more than `limit_bytes`.
std::string read_file(const std::filesystem::path& path, std::uint64_t limit_bytes);

/// Whether `name` stays inside the directory that it is joined to. Symbolic links there are the user's own business.
bool is_bare_name(std::string_view name);

/// Where the user's settings, caches and history for waste-pipe belong, by the XDG rules. Not created.
std::filesystem::path user_config_dir();
std::filesystem::path user_cache_dir();
std::filesystem::path user_state_dir();

}  // namespace waste
