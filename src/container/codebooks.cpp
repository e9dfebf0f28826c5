#include "container/codebooks.hpp"

#include "container/bytes.hpp"
#include "io/file.hpp"
#include "kernels/half.hpp"
#include "kernels/numbers/finite.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"

namespace waste::container {
namespace {

namespace book_header {
constexpr std::uint32_t signature = 0x4B424357;  // WCBK
constexpr std::uint8_t only_kind = 4;
constexpr std::size_t bytes = 16;
constexpr Field<std::uint32_t> magic{0};
constexpr Field<std::uint16_t> position{4};
constexpr Field<std::uint8_t> kind{6};
constexpr Field<std::uint8_t> vec_dim{7};
constexpr Field<std::uint32_t> entries{8};
}  // namespace book_header

std::size_t values_per_book(const kernels::ExpertFormat& format) { return format.entries * format.vec_dim; }

}  // namespace

std::size_t codebook_bytes(const kernels::ExpertFormat& format) {
  return book_header::bytes + 2 * values_per_book(format);
}

std::size_t codebook_block_bytes(const kernels::ExpertFormat& format) {
  return matrix_kinds * format.stages * codebook_bytes(format);
}

std::uint64_t codebook_block_offset(const kernels::ExpertFormat& format, const Bank& bank) {
  return bank.codebook_base * codebook_bytes(format);
}

std::vector<std::byte> encode_codebooks(const kernels::ExpertFormat& format, const Bank& bank,
                                        std::span<const float> values) {
  if (values.size() != matrix_kinds * format.codebook_values()) {
    fail(ErrorCode::invalid_argument, "a layer's codebooks have {} values, not {}",
         matrix_kinds * format.codebook_values(), values.size());
  }
  std::vector<std::byte> block(codebook_block_bytes(format));
  const std::size_t count = values_per_book(format);
  for (std::size_t index = 0; index < matrix_kinds * format.stages; ++index) {
    const auto book = std::span(block).subspan(index * codebook_bytes(format));
    book_header::magic.set(book, book_header::signature);
    book_header::position.set(book, bank.codebook_base + index);
    book_header::kind.set(book, book_header::only_kind);
    book_header::vec_dim.set(book, format.vec_dim);
    book_header::entries.set(book, format.entries);
    for (std::size_t at = 0; at < count; ++at) {
      Field<std::uint16_t>{book_header::bytes + 2 * at}.set(book, kernels::to_half(values[index * count + at]));
    }
  }
  return block;
}

std::vector<float> decode_codebooks(const kernels::ExpertFormat& format, const Bank& bank,
                                    std::span<const std::byte> block, std::string_view source) {
  const auto require = [&](bool holds, std::string_view fault) {
    if (!holds) fail(ErrorCode::bad_file, "{}: the codebooks of layer {} are damaged: {}", source, bank.layer, fault);
  };
  require(block.size() == codebook_block_bytes(format), "they are cut short");
  require(!bank.codebooks_crc || *bank.codebooks_crc == crc32(block), "their checksum does not match");

  std::vector<float> values;
  values.reserve(matrix_kinds * format.codebook_values());
  for (std::size_t offset = 0; offset < block.size(); offset += codebook_bytes(format)) {
    const auto book = block.subspan(offset, codebook_bytes(format));
    const auto entries = book.subspan(book_header::bytes);
    require(book_header::magic.get(book) == book_header::signature, "one does not start with a codebook's signature");
    require(book_header::vec_dim.get(book) == format.vec_dim && book_header::entries.get(book) == format.entries,
            "one is not of the manifest's size");
    require(kernels::all_finite(kernels::NumberType::f16, entries), "one holds a value that is not a finite number");
    for (std::size_t at = 0; at < values_per_book(format); ++at)
      values.push_back(kernels::load_half(entries.data(), at));
  }
  return values;
}

std::vector<float> read_codebook_block(const kernels::ExpertFormat& format, const Bank& bank,
                                       const std::filesystem::path& path) {
  if (!format.has_codebooks()) return {};
  std::vector<std::byte> block(codebook_block_bytes(format));
  io::File(path).read(codebook_block_offset(format, bank), block);
  return decode_codebooks(format, bank, block, path.string());
}

}  // namespace waste::container
