#pragma once
// Files that belong to this process's user.

#include "io/platform/windows/win32.hpp"

namespace waste::io::windows {

/// Creates a file, for writing, that inherits no one's access from its directory and gives only this user any.
Handle create_private_file(const std::filesystem::path& path);

/// True too on a drive that records no owners, such as an exFAT one.
bool is_owned_by_user(const std::filesystem::path& path);

}  // namespace waste::io::windows
