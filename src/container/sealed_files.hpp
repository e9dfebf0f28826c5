#pragma once
// The small files that a manifest vouches for whole.

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "container/manifest.hpp"

namespace waste::container {

inline constexpr std::string_view chat_file = "chat.json";

/// Whether the engine would take a file of this name for a tokenizer, chat or vision file.
bool is_sidecar(std::string_view file);

/// The sizes and CRCs of checksums.bin and of those tokenizer, chat and vision files that `directory` has.
std::map<std::string, FileChecksum> checksum_small_files(const std::filesystem::path& directory);

/// Throws, naming the file, unless it is as it was when the container was made.
void check_sealed_file(const std::filesystem::path& file, FileChecksum expected);

/// Throws for a file that the engine would obey but the seal does not list, as one container copied over another
/// leaves. A container that was sealed without a vocabulary may be given one.
void refuse_unsealed_files(const std::filesystem::path& directory, const Manifest& manifest);

/// Of checksums.bin and of every tokenizer, chat and vision file that a container may have.
std::span<const std::string_view> small_file_names();

/// Both checks, for all of a manifest's files.
void check_sealed_files(const std::filesystem::path& directory, const Manifest& manifest);

}  // namespace waste::container
