#include "support/checksum.hpp"

#include <libdeflate.h>

#include "io/file.hpp"
#include "kernels/crc_folding.hpp"

namespace waste {

std::uint32_t crc32(std::span<const std::byte> bytes, std::uint32_t before) {
  constexpr std::size_t least_folded_bytes = 4096;
  if (LIBDEFLATE_VERSION_MINOR < 20 && bytes.size() >= least_folded_bytes && kernels::can_fold_crc32()) {
    const std::size_t tail = bytes.size() % sizeof(kernels::FoldedBytes);
    // A CRC is its register inverted.
    before = crc32(kernels::fold_crc32(bytes.first(bytes.size() - tail), ~before), ~std::uint32_t{0});
    bytes = bytes.last(tail);
  }
  // libdeflate answers a null buffer with the initial value, which would drop `before`.
  return bytes.empty() ? before : libdeflate_crc32(before, bytes.data(), bytes.size());
}

std::uint32_t crc32(const io::File& file, std::uint64_t offset, std::uint64_t count) {
  std::uint32_t crc = 0;
  file.scan(offset, count, {}, [&](std::span<const std::byte> block) { crc = crc32(block, crc); });
  return crc;
}

}  // namespace waste
