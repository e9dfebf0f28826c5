#include "container/checksums.hpp"

#include <algorithm>
#include <bit>

#include "io/file.hpp"
#include "io/memory.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::container {
namespace {

constexpr std::string_view checksums_header{"WSUM\1\0\0\0", 8};
/// A token's embedding costs a read of one block, and a block costs four bytes of memory.
constexpr std::size_t most_block_bytes = 32 * kib;

std::size_t record_count(const Manifest& manifest) {
  std::size_t count = 0;
  for (const Bank& bank : manifest.banks) count += bank.experts;
  return count;
}

/// Where the checksums of manifest.trunk[tensor] start.
std::uint64_t blocks_offset(const Manifest& manifest, std::size_t tensor) {
  std::uint64_t count = record_count(manifest);
  for (const TrunkTensor& earlier : std::span(manifest.trunk).first(tensor)) count += listed_block_count(earlier);
  return checksums_header.size() + count * sizeof(std::uint32_t);
}

}  // namespace

std::size_t block_rows(const TrunkTensor& tensor) {
  return std::bit_floor(std::clamp<std::size_t>(most_block_bytes / tensor.row.code_bytes(), 1, most_block_rows));
}

std::size_t block_count(const TrunkTensor& tensor) { return divide_up(tensor.rows, block_rows(tensor)); }

TrunkTensor scales_of(const TrunkTensor& tensor) {
  const auto format = tensor.row.is_quantised() ? kernels::TrunkFormat::f16 : kernels::TrunkFormat::f32;
  return {.name = tensor.name,
          .row = {format, tensor.row.groups()},
          .rows = tensor.rows,
          .code_offset = tensor.scale_offset,
          .code_crc = tensor.scale_crc};
}

std::size_t listed_block_count(const TrunkTensor& tensor) {
  return block_count(tensor) + (tensor.has_scale_blocks ? block_count(scales_of(tensor)) : 0);
}

void checksum_rows(const TrunkTensor& tensor, std::size_t first_row, std::span<const std::byte> codes,
                   std::span<std::uint32_t> checksums) {
  const std::size_t row_bytes = tensor.row.code_bytes();
  const std::size_t rows = block_rows(tensor);
  for (std::size_t row = first_row; !codes.empty(); row += rows - row % rows) {
    const auto part = codes.first(std::min(codes.size(), (rows - row % rows) * row_bytes));
    checksums[row / rows] = crc32(part, row == 0 ? 0 : checksums[(row - 1) / rows]);
    codes = codes.subspan(part.size());
  }
}

void checksum_blocks(const io::File& trunk, const TrunkTensor& tensor, std::span<std::uint32_t> checksums,
                     const std::function<void(std::uint64_t)>& on_read) {
  const std::size_t block_bytes = block_rows(tensor) * tensor.row.code_bytes();
  const std::size_t read_bytes =
      std::min<std::uint64_t>(tensor.code_bytes(), divide_up(2 * mib, block_bytes) * block_bytes);
  const io::Memory buffer(io::block_bytes + read_bytes);
  for (std::uint64_t done = 0; done < tensor.code_bytes(); done += read_bytes) {
    // From the start of a page, so that a direct read needs no copy.
    const std::size_t lead = (tensor.code_offset + done) % io::block_bytes;
    const auto codes = buffer.bytes().subspan(lead, std::min<std::uint64_t>(read_bytes, tensor.code_bytes() - done));
    trunk.read(tensor.code_offset + done - lead, buffer.bytes().first(lead + codes.size()));
    checksum_rows(tensor, done / tensor.row.code_bytes(), codes, checksums);
    if (on_read) on_read(codes.size());
  }
}

bool blocks_match(const TrunkTensor& tensor, std::span<const std::uint32_t> checksums, std::size_t first_row,
                  std::span<const std::byte> codes) {
  const std::size_t first = first_row / block_rows(tensor);
  const std::size_t count = divide_up(codes.size() / tensor.row.code_bytes(), block_rows(tensor));
  return crc32(codes, first == 0 ? 0 : checksums[first - 1]) == checksums[first + count - 1];
}

std::string format_checksums(std::span<const std::uint32_t> checksums) {
  return std::string(checksums_header).append(reinterpret_cast<const char*>(checksums.data()), checksums.size_bytes());
}

std::uint64_t checksums_file_bytes(const Manifest& manifest) { return blocks_offset(manifest, manifest.trunk.size()); }

std::vector<std::uint32_t> read_record_checksums(const std::filesystem::path& file, const Manifest& manifest) {
  const io::File opened(file);
  std::string header(checksums_header.size(), '\0');
  opened.read(0, std::as_writable_bytes(std::span(header)));
  if (header != checksums_header || opened.size() != checksums_file_bytes(manifest)) {
    fail(ErrorCode::bad_file, "{} does not list the manifest's records and tensors", file.string());
  }
  std::vector<std::uint32_t> checksums(record_count(manifest));
  opened.read(header.size(), std::as_writable_bytes(std::span(checksums)));
  return checksums;
}

void read_block_checksums(const std::filesystem::path& file, const Manifest& manifest, const TrunkTensor& tensor,
                          std::span<std::uint32_t> checksums) {
  io::File(file).read(blocks_offset(manifest, &tensor - manifest.trunk.data()), std::as_writable_bytes(checksums));
  const std::size_t of_codes = block_count(tensor);
  if (checksums[of_codes - 1] != tensor.code_crc ||
      (checksums.size() > of_codes && checksums.back() != tensor.scale_crc)) {
    fail(ErrorCode::bad_file, "{} disagrees with the manifest about tensor {}", file.string(), tensor.name);
  }
}

}  // namespace waste::container
