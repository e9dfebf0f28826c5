#pragma once
// The bulk of a CRC-32 at the speed of RAM. Before version 1.20 libdeflate uses only 128-bit carry-less products, which
// reach 12 GB/s on a Zen 3 core where 256-bit ones reach 20.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace waste::kernels {

using FoldedBytes = std::array<std::byte, 128>;

/// Whether this build and processor have VPCLMULQDQ.
bool can_fold_crc32();

/// Bytes that leave zlib's CRC register, starting from 0, as `bytes` leave it starting from `state`. The size of
/// `bytes` is a positive multiple of the result's. Needs can_fold_crc32().
FoldedBytes fold_crc32(std::span<const std::byte> bytes, std::uint32_t state);

}  // namespace waste::kernels
