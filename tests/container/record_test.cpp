#include "container/record.hpp"

#include <vector>

#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

using container::FormatVersion;
using kernels::ExpertFormat;

struct SealedRecord {
  SealedRecord(FormatVersion version, const ExpertFormat& format)
      : layout(container::lay_out_record(version, format, {96, 32}, "test")),
        bank{.layer = 3, .experts = 9, .stride = layout.stride, .codebook_base = 18},
        bytes(layout.stride, std::byte{0x21}) {
    container::seal_record(layout, bank, 7, bytes);
  }

  std::string fault(std::size_t expert = 7) const {
    return std::string(container::record_fault(layout, bank, expert, bytes));
  }

  bool notices_flip(std::size_t offset) {
    bytes[offset] ^= std::byte{0x02};
    const bool noticed = !fault().empty();
    bytes[offset] ^= std::byte{0x02};
    return noticed;
  }

  container::RecordLayout layout;
  container::Bank bank;
  std::vector<std::byte> bytes;
};

TEST_CASE("v0 records have the sizes of the published containers") {
  const auto stride = [](container::ExpertShape shape) {
    return container::lay_out_record(FormatVersion::v0, ExpertFormat::vq(3), shape, "test").stride;
  };
  CHECK(stride({2304, 1024}) == 2666496);
  CHECK(stride({3584, 3072}) == 12406784);
}

TEST_CASE("a v1 record's sections are aligned, and its checksum covers every byte in use") {
  SealedRecord record(FormatVersion::v1, GENERATE(ExpertFormat::vq(2), ExpertFormat::nibble(3), ExpertFormat::mxfp4()));
  REQUIRE(record.fault().empty());
  for (const auto& matrix : record.layout.matrices) CHECK((matrix.code_offset | matrix.scale_offset) % 64 == 0);
  std::size_t missed = 0;
  for (std::size_t at = 0; at < record.layout.used_bytes; ++at) missed += !record.notices_flip(at);
  CHECK(missed == 0);
  CHECK(record.bytes.back() == std::byte{0});
}

TEST_CASE("a v0 header is checked in every field that has a meaning") {
  SealedRecord record(FormatVersion::v0, ExpertFormat::vq(3));
  for (std::size_t at = 0; at < 48; ++at) {
    CAPTURE(at);
    const bool ignored = at == 9 || at == 14 || at == 15 || at >= 40;
    CHECK(record.notices_flip(at) == !ignored);
  }
  for (const std::size_t at : {std::size_t{36}, std::size_t{48}, record.layout.used_bytes - 1}) {
    CHECK(record.notices_flip(at));
  }
  record.bytes[8] = std::byte{5};  // VQ2R's number, which WASTE accepts for any count of stages
  CHECK(record.fault().empty());
}

TEST_CASE("a misplaced or short record is refused") {
  SealedRecord record(GENERATE(FormatVersion::v0, FormatVersion::v1), ExpertFormat::vq(3));
  CHECK_THAT(record.fault(6), mentions("another expert"));
  record.bytes.resize(record.layout.used_bytes - 1);
  CHECK_THAT(record.fault(), mentions("cut short"));
}

TEST_CASE("values that cannot be computed with are refused whatever the checksum") {
  SealedRecord scaled(FormatVersion::v1, GENERATE(ExpertFormat::nibble(2), ExpertFormat::mxfp4()));
  scaled.bytes[scaled.layout.used_bytes - 1] = std::byte{0xFF};
  container::seal_record(scaled.layout, scaled.bank, 7, scaled.bytes);
  CHECK_THAT(scaled.fault(), mentions("not a finite number"));

  SealedRecord indexed(FormatVersion::v0, {.entries = 0x22});
  CHECK(indexed.fault().empty());
  indexed.bytes[indexed.layout.matrices[1].code_offset] = std::byte{0x22};
  container::seal_record(indexed.layout, indexed.bank, 7, indexed.bytes);
  CHECK_THAT(indexed.fault(), mentions("beyond the codebook"));
}

TEST_CASE("a version holds only its own encodings") {
  CHECK_THROWS_WITH(SealedRecord(FormatVersion::v0, ExpertFormat::nibble(3)), mentions("only vq"));
  CHECK_THROWS_WITH(SealedRecord(FormatVersion::v1, ExpertFormat::nibble(9)), mentions("2 to 8 bits"));
}

}  // namespace
}  // namespace waste::test
