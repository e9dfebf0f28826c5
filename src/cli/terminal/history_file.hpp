#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace waste::cli {

/// What was typed to earlier chats, oldest first. Nothing if there is no such file; throws if it is not a history.
std::vector<std::string> read_history(const std::filesystem::path& file);

/// Adds to what the file holds now, so that chats side by side keep each other's entries. Only its owner can read the
/// file. An entry that starts with a space, or is as long as a document, is left out.
void add_to_history(const std::filesystem::path& file, const std::string& entry);

}  // namespace waste::cli
