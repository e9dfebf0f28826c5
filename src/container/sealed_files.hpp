#pragma once
// The small files that a manifest vouches for whole.

#include <filesystem>
#include <map>
#include <string>

#include "container/manifest.hpp"

namespace waste::container {

/// The sizes and CRCs of checksums.bin and of those tokenizer, chat and vision files that `directory` has.
std::map<std::string, FileChecksum> checksum_small_files(const std::filesystem::path& directory);

/// Throws, naming the file, unless it is as it was when the container was made.
void check_sealed_file(const std::filesystem::path& file, FileChecksum expected);

/// The same for all of a manifest's.
void check_sealed_files(const std::filesystem::path& directory, const Manifest& manifest);

}  // namespace waste::container
