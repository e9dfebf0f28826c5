#include "support/checksum.hpp"

#include <libdeflate.h>

namespace waste {

std::uint32_t crc32(std::span<const std::byte> bytes, std::uint32_t before) {
  // libdeflate answers a null buffer with the initial value, which would drop `before`.
  return bytes.empty() ? before : libdeflate_crc32(before, bytes.data(), bytes.size());
}

}  // namespace waste
