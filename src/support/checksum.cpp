#include "support/checksum.hpp"

#include <libdeflate.h>

#include "io/file.hpp"

namespace waste {

std::uint32_t crc32(std::span<const std::byte> bytes, std::uint32_t before) {
  // libdeflate answers a null buffer with the initial value, which would drop `before`.
  return bytes.empty() ? before : libdeflate_crc32(before, bytes.data(), bytes.size());
}

std::uint32_t crc32(const io::File& file, std::uint64_t offset, std::uint64_t count) {
  std::uint32_t crc = 0;
  file.scan(offset, count, {}, [&](std::span<const std::byte> block) { crc = crc32(block, crc); });
  return crc;
}

}  // namespace waste
