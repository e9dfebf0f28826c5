#pragma once
// manifest.json, apart from the files that it describes.

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "container/record.hpp"
#include "kernels/trunk/trunk_matrix.hpp"
#include "support/json.hpp"
#include "support/sizes.hpp"

namespace waste::container {

inline constexpr std::string_view manifest_file = "manifest.json";
inline constexpr std::string_view trunk_file = "trunk.bin";
inline constexpr std::string_view codebooks_file = "codebooks.bin";
inline constexpr std::string_view checksums_file = "checksums.bin";
inline constexpr std::string_view usage_file = "usage.waste";

inline constexpr std::uint64_t max_manifest_bytes = 8 * mib;
inline constexpr std::uint64_t max_file_bytes = std::uint64_t{1} << 48;
inline constexpr std::size_t max_layers = 4096;
inline constexpr std::size_t max_experts = 65536;

/// A tensor of trunk.bin, as rows of its last dimension.
struct TrunkTensor {
  std::string name;  ///< with the prefix, if it takes one
  std::vector<std::size_t> shape;
  kernels::RowFormat row;
  std::size_t rows = 0;
  std::uint64_t code_offset = 0;
  std::uint64_t scale_offset = 0;
  std::optional<std::uint32_t> code_crc;  ///< always there in v1
  std::optional<std::uint32_t> scale_crc;
  bool has_scale_blocks = false;  ///< checksums.bin lists blocks of its scales too, so that they can stay on disk

  std::uint64_t elements() const { return rows * row.cols; }
  std::uint64_t code_bytes() const { return rows * row.code_bytes(); }
  std::uint64_t scale_bytes() const { return rows * row.scale_bytes(); }
};

/// Where a container's weights came from. It never names a path of the machine that converted them.
struct Provenance {
  std::string name;    ///< hf:OWNER/NAME, or noise; empty for a directory of unknown origin
  std::string commit;  ///< of the hub's repository, if known
  std::map<std::string, std::uint64_t> shard_bytes;

  bool operator==(const Provenance&) const = default;
};

struct FileChecksum {
  std::uint64_t bytes = 0;
  std::uint32_t crc = 0;
};

struct Manifest {
  FormatVersion version = FormatVersion::v0;  ///< of the records
  std::string architecture;                   ///< a label
  std::string prefix;                         ///< of the text model's tensor names
  std::shared_ptr<const Json> config;         ///< flat, or flattened with the outer keys under _outer
  RecordLayout record;                        ///< with the experts' format and shape; empty if there are no banks
  std::vector<Bank> banks;                    ///< by ascending layer
  std::vector<TrunkTensor> trunk;             ///< by ascending name, without duplicates
  Provenance source;
  /// checksums.bin, and the tokenizer, chat and vision files. Empty until published, and in an unsealed container.
  std::map<std::string, FileChecksum> sealed_files;

  /// Whether the manifest has a checksum of its own and lists those of the records. Version 2 always does.
  bool is_sealed() const { return !sealed_files.empty(); }
  /// The manifest's format_version.
  unsigned format_version() const { return version == FormatVersion::v0 ? 0 : is_sealed() ? 2 : 1; }

  /// Puts `banks` and `trunk` in their order. Of tensors with one name the first is kept.
  void sort();

  /// Null if there is none.
  const TrunkTensor* find_tensor(std::string_view full_name) const;
  const Bank* find_bank(std::size_t layer) const;

  /// The least sizes of trunk.bin and codebooks.bin, and of those and the banks together.
  std::uint64_t trunk_bytes() const;
  std::uint64_t codebooks_bytes() const;
  std::uint64_t total_bytes() const;
};

/// A tensor of that shape and format, at offset 0. Throws, naming `source`, if the shape is beyond the limits.
TrunkTensor describe_tensor(std::string name, std::vector<std::size_t> shape, kernels::TrunkFormat format,
                            std::size_t group, std::string_view source);

/// Makes every check that needs neither another file nor knowledge of the model. Throws, naming `source`.
Manifest parse_manifest(std::string_view text, std::string_view source);
std::string format_manifest(const Manifest& manifest);

struct FlatConfig {
  std::shared_ptr<const Json> config;
  std::string prefix;  ///< language_model. if the config was nested, else empty
};

/// A published config.json in the form that a manifest holds. Throws, naming `source`, if it is not an object.
FlatConfig flatten_config(const Json& config, std::string_view source);

/// As the manifest's `encoding`.
std::string_view encoding_name(kernels::ExpertEncoding encoding);
/// As VQ3R, VQ4P, nibble-3, or for weights as published the encoding's name.
std::string format_label(const kernels::ExpertFormat& format);

}  // namespace waste::container
