#pragma once
// What std::filesystem lacks, or does differently on each system. A failure is false, with errno set.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace waste::io {

/// Replaces any file at `to` in one step. Windows refuses while that one is open, or if it is a directory.
bool rename_file(const std::filesystem::path& from, const std::filesystem::path& to);
bool delete_file(const std::filesystem::path& path);
bool delete_empty_directory(const std::filesystem::path& path);

/// False on Windows, where a symbolic link takes a privilege. Both of these then fail with ENOSYS.
bool makes_links();
bool make_symbolic_link(const std::filesystem::path& target, const std::filesystem::path& link);
bool make_hard_link(const std::filesystem::path& target, const std::filesystem::path& link);

bool may_write(const std::filesystem::path& path);
bool may_read_and_write(const std::filesystem::path& path);
/// Whether it is a regular file, and no link to one, that belongs to this user.
bool is_own_file(const std::filesystem::path& path);

/// What this user may still write on the drive.
std::optional<std::uint64_t> free_bytes(const std::filesystem::path& directory);

/// A new directory in the system's place for them, for this user alone. Throws Error.
std::filesystem::path make_temporary_directory(std::string_view prefix);

/// A descriptor that keeps other callers out until it is closed or the process ends, or −1. errno is then EWOULDBLOCK
/// if another has the lock. The directory may be renamed or deleted meanwhile.
int lock_directory(const std::filesystem::path& directory);

}  // namespace waste::io
