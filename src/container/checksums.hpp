#pragma once
// checksums.bin: a CRC for each part of a container that is read by itself. docs/formats.md gives the bytes.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "container/manifest.hpp"
#include "io/file.hpp"

namespace waste::container {

/// A tensor's codes are checked in blocks of this many rows, a power of two up to most_block_rows. A block's checksum
/// is the CRC of the codes from the tensor's start to the block's end, so any run of blocks is checked in one pass,
/// and the last checksum is the tensor's own.
std::size_t block_rows(const TrunkTensor& tensor);
std::size_t block_count(const TrunkTensor& tensor);
inline constexpr std::size_t most_block_rows = 64;

/// A tensor whose codes are the scales of `tensor`, which must have some, for checking them in blocks.
TrunkTensor scales_of(const TrunkTensor& tensor);
/// The tensor's checksums in the file: block_count(), and then those of its scales if it has_scale_blocks.
std::size_t listed_block_count(const TrunkTensor& tensor);

/// Continues `checksums` with the codes of whole rows from `first_row` on. It must have had all the rows before them.
void checksum_rows(const TrunkTensor& tensor, std::size_t first_row, std::span<const std::byte> codes,
                   std::span<std::uint32_t> checksums);

/// Fills `checksums` from the tensor's codes in `trunk`. `on_read`, if set, is told of each read's size and may throw.
void checksum_blocks(const io::File& trunk, const TrunkTensor& tensor, std::span<std::uint32_t> checksums,
                     const std::function<void(std::uint64_t)>& on_read = {});

/// Whether `codes`, which are whole blocks from `first_row` on, are those that `checksums` were taken of.
bool blocks_match(const TrunkTensor& tensor, std::span<const std::uint32_t> checksums, std::size_t first_row,
                  std::span<const std::byte> codes);

/// The file's bytes. `checksums` are the records' by bank and expert, then the blocks' by tensor.
std::string format_checksums(std::span<const std::uint32_t> checksums);
std::uint64_t checksums_file_bytes(const Manifest& manifest);

/// These read from a file that has been checked against the manifest. `tensor` is an element of manifest.trunk.
/// `checksums` has room for its block_count(), or for its listed_block_count().
std::vector<std::uint32_t> read_record_checksums(const std::filesystem::path& file, const Manifest& manifest);
void read_block_checksums(const std::filesystem::path& file, const Manifest& manifest, const TrunkTensor& tensor,
                          std::span<std::uint32_t> checksums);

}  // namespace waste::container
