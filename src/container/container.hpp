#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "container/manifest.hpp"
#include "io/file.hpp"

namespace waste::container {

/// A container directory whose manifest and checksums.bin are sound, and whose weights are all there, at their full
/// sizes. Whether they are those that the config calls for is the model's question. Holds no file open; thread-safe.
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

  /// Throws, naming the tensor, if the manifest has checksums for it and they are not these CRC-32s.
  void check_tensor(const TrunkTensor& tensor, std::uint32_t code_crc, std::uint32_t scale_crc) const;

  /// Fills `checksums` with those of the tensor's blocks: from checksums.bin if the container has one and `read_all` is
  /// false, and otherwise by reading the codes from `trunk` and checking them.
  void load_block_checksums(const TrunkTensor& tensor, const io::File& trunk, bool read_all,
                            std::span<std::uint32_t> checksums) const;

  /// Tells this model from others, even of the same shape, by its manifest. A copy has the same one. An
  /// unsealed container adds samples of its files, in a few hundred small reads.
  std::uint64_t fingerprint() const;

 private:
  std::filesystem::path directory_;
  Manifest manifest_;
};

/// Throws, naming `file` and the tensor.
[[noreturn]] void refuse_tensor(std::string_view file, const TrunkTensor& tensor);

}  // namespace waste::container
