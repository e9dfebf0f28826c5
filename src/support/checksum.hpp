#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace waste {

/// zlib's CRC-32. Pass the CRC of the bytes before to continue it.
std::uint32_t crc32(std::span<const std::byte> bytes, std::uint32_t before = 0);

}  // namespace waste
