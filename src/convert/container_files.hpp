#pragma once
// Telling a container's own files from the user's, in a directory that a conversion writes to.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "container/sealed_files.hpp"

namespace waste::convert {

using container::chat_file;
using container::is_sidecar;

/// In the output directory while a conversion is unfinished.
inline constexpr std::string_view work_folder = ".waste-convert";

/// Sorted; none if there is no such directory.
std::vector<std::string> list_names(const std::filesystem::path& directory);

/// Whether `path` is a link into the work folder, which stands in for a file while containers are swapped.
bool is_stand_in(const std::filesystem::path& path);

bool has_users_chat_file(const std::filesystem::path& directory);

/// The files there that a conversion makes, the manifest first. Neither usage.waste nor the user's chat.json is one.
std::vector<std::string> container_files(const std::filesystem::path& directory);

/// Deletes them, so that the container has stopped opening before any other goes.
void remove_container_files(const std::filesystem::path& directory);

/// Deletes what was left of them half written by a process that was killed.
void remove_leftovers(const std::filesystem::path& directory);

/// Deletes a file or a link, if it is there.
void remove_file(const std::filesystem::path& path);

/// Durably, with its parents.
void make_directory(const std::filesystem::path& path);

bool on_same_drive(const std::filesystem::path& one, const std::filesystem::path& other);

}  // namespace waste::convert
