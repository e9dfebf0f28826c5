#pragma once

#include <filesystem>
#include <stop_token>

#include "container/manifest.hpp"
#include "waste/model.hpp"

namespace waste::container {

/// Seals a container whose other files are all written, and so makes it open. Makes them durable and reads them back
/// from the drive; throws if one is short, or fails a checksum that it or the manifest has. Then writes checksums.bin
/// and, atomically, manifest.json. Progress is in bytes.
void publish(const std::filesystem::path& directory, Manifest manifest, const std::stop_token& stop = {},
             const Progress& on_progress = {});

}  // namespace waste::container
