#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace waste::io {
class File;
}

namespace waste {

/// zlib's CRC-32. Pass the CRC of the bytes before to continue it.
std::uint32_t crc32(std::span<const std::byte> bytes, std::uint32_t before = 0);
/// The same, of a range of a file.
std::uint32_t crc32(const io::File& file, std::uint64_t offset, std::uint64_t count);

/// 64-bit FNV-1a, which is the same on every platform, as hashes in files must be. Continues as crc32() does.
inline std::uint64_t stable_hash(std::span<const std::byte> bytes, std::uint64_t before = 0xCBF29CE484222325) {
  for (const std::byte byte : bytes) before = (before ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001B3;
  return before;
}

}  // namespace waste
