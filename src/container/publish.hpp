#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "container/manifest.hpp"
#include "waste/model.hpp"

namespace waste::container {

/// Of a trunk tensor as it reads back from the drive.
struct TensorChecksums {
  std::vector<std::uint32_t> blocks;
  std::uint32_t scales = 0;
};
using TrunkChecksums = std::map<std::string, TensorChecksums>;

/// Seals a container whose other files are all written, and so makes it open. Makes them durable and reads them back
/// from the drive; throws if one is short, or fails a checksum that it or the manifest has. Then writes checksums.bin
/// and, atomically, manifest.json. Progress is in bytes. Tensors in `read_back` are not read again.
void publish(const std::filesystem::path& directory, Manifest manifest, const std::stop_token& stop = {},
             const Progress& on_progress = {}, const TrunkChecksums& read_back = {});

}  // namespace waste::container
