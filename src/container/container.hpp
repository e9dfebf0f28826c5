#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "container/manifest.hpp"

namespace waste::container {

/// A container directory whose manifest is sound and whose files are all there, at their full sizes. Whether its
/// tensors and banks are those that the config calls for is the model's question. Holds no file open; thread-safe.
class Container {
 public:
  /// Throws, naming the file and the cause.
  explicit Container(std::filesystem::path directory);

  const std::filesystem::path& directory() const { return directory_; }
  const Manifest& manifest() const { return manifest_; }
  std::filesystem::path trunk_path() const { return directory_ / trunk_file; }
  std::filesystem::path bank_path(const Bank& bank) const { return directory_ / bank.file; }

  /// Reads and checks a layer's codebooks, [matrix kind][stage][entry][vec_dim]. Empty for mxfp4.
  std::vector<float> read_codebooks(const Bank& bank) const;

  /// Throws, naming file, layer and expert, unless `record` is sound. Allocates only to throw.
  void check_record(std::span<const std::byte> record, std::size_t layer, std::size_t expert, Checksum checksum) const;

  /// Throws, naming the tensor, if the manifest has checksums for it and they are not these CRC-32s.
  void check_tensor(const TrunkTensor& tensor, std::uint32_t code_crc, std::uint32_t scale_crc) const;

  /// Tells this model from others, even of the same shape, by its manifest and small samples of its files. A copy has
  /// the same one. Makes a few hundred small reads.
  std::uint64_t fingerprint() const;

 private:
  std::filesystem::path directory_;
  Manifest manifest_;
};

}  // namespace waste::container
