#include "container/record.hpp"

#include <algorithm>

#include "container/bytes.hpp"
#include "kernels/numbers/finite.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::container {
namespace {

using kernels::ExpertEncoding;
using kernels::ExpertFormat;

constexpr std::size_t max_record_bytes = gib;

constexpr Field<std::uint32_t> magic{0};

namespace v0 {
constexpr std::uint32_t signature = 0x50584557;  // WEXP
constexpr std::size_t header_bytes = 48;
constexpr std::size_t checksummed_from = header_bytes;
constexpr Field<std::uint16_t> layer{4};
constexpr Field<std::uint16_t> expert{6};
constexpr Field<std::uint8_t> format{8};
constexpr Field<std::uint16_t> codebook_base{10};
constexpr Field<std::uint16_t> low_rank_id{12};
constexpr Field<std::uint32_t> pages{16};
constexpr std::array<Field<std::uint32_t>, matrix_kinds> code_offsets{{{20}, {24}, {28}}};
constexpr Field<std::uint32_t> scale_offset{32};
constexpr Field<std::uint32_t> crc{36};
constexpr std::uint8_t vq3r = 4;
constexpr std::uint8_t vq2r = 5;
constexpr std::uint8_t vq4p = 8;
}  // namespace v0

namespace v1 {
constexpr std::uint32_t signature = 0x31584557;  // WEX1
constexpr std::size_t header_bytes = 64;
constexpr std::size_t checksummed_from = 8;
constexpr Field<std::uint32_t> crc{4};
constexpr Field<std::uint32_t> layer{8};
constexpr Field<std::uint32_t> expert{12};
constexpr Field<std::uint32_t> encoding{16};
constexpr Field<std::uint32_t> stages{20};
constexpr Field<std::uint32_t> width{24};
constexpr Field<std::uint32_t> intermediate{28};
constexpr Field<std::uint32_t> codebook_base{32};
constexpr Field<std::uint32_t> pages{36};
constexpr Field<std::uint32_t> group_rows{40};
constexpr Field<std::uint32_t> group_cols{44};
constexpr Field<std::uint32_t> scale_type{48};
}  // namespace v1

constexpr std::string_view not_a_record = "it does not start with a record's signature";
constexpr std::string_view another_expert = "it is the record of another expert";

void require_vq_format(const ExpertFormat& format, std::string_view source) {
  const auto require = [&](bool holds, std::string_view key, std::size_t value, std::string_view allowed) {
    if (!holds) fail(ErrorCode::bad_file, "{}: the experts' {} is {}; it must be {}", source, key, value, allowed);
  };
  require(format.stages >= 1 && format.stages <= 8, "stages", format.stages, "1 to 8");
  require(format.vec_dim >= 1 && format.vec_dim <= 64, "vec_dim", format.vec_dim, "1 to 64");
  require(format.entries >= 1 && format.entries <= 256, "entries", format.entries, "1 to 256");
  require(format.index_bits == 8 || (format.index_bits == 6 && format.stages == 4 && format.entries == 64),
          "index_bits", format.index_bits, "8, or 6 with 4 stages of 64 entries");
  require(format.index_block == 0 || format.index_block == 64, "index_block", format.index_block, "0 or 64");
}

void require_groups(const ExpertFormat& format, std::string_view source) {
  const std::size_t unit = format.encoding == ExpertEncoding::int4 ? 8 : 1;
  if (format.group_cols == 0 || format.group_cols > max_expert_dimension || format.group_cols % unit != 0) {
    fail(ErrorCode::bad_file, "{}: the experts' group_cols is {}; it must be a multiple of {}, from {} to {}", source,
         format.group_cols, unit, unit, max_expert_dimension);
  }
  if (format.group_rows == 0 || band_rows % format.group_rows != 0) {
    fail(ErrorCode::bad_file, "{}: the experts' group_rows is {}; it must divide {}", source, format.group_rows,
         band_rows);
  }
}

void require_format(FormatVersion version, const ExpertFormat& format, std::string_view source) {
  if (format.encoding == ExpertEncoding::vq) return require_vq_format(format, source);
  if (version == FormatVersion::v0) fail(ErrorCode::bad_file, "{}: format v0 holds only vq experts", source);
  if (format.has_groups()) require_groups(format, source);
  const std::size_t bits = format.stages / 2;
  ExpertFormat usual = ExpertFormat::nibble(bits);
  usual.rotated = format.rotated;
  if (format.has_codebooks() && (bits < 2 || bits > 8 || format != usual)) {
    fail(ErrorCode::bad_file, "{}: nibble experts have 2 to 8 bits a weight, two stages to a bit, not {} stages",
         source, format.stages);
  }
}

void require_shape(const ExpertFormat& format, ExpertShape shape, std::string_view source) {
  for (const std::size_t side : {shape.width, shape.intermediate}) {
    if (side == 0 || side > max_expert_dimension || side % format.vec_dim != 0) {
      fail(ErrorCode::bad_file, "{}: experts are {} by {}; in this format each side must be a multiple of {}, up to {}",
           source, shape.intermediate, shape.width, format.vec_dim, max_expert_dimension);
    }
  }
}

void write_v0_header(const RecordLayout& layout, const Bank& bank, std::size_t expert, std::span<std::byte> header) {
  magic.set(header, v0::signature);
  v0::layer.set(header, bank.layer);
  v0::expert.set(header, expert);
  v0::format.set(header, layout.format.index_bits == 6 ? v0::vq4p : v0::vq3r);
  v0::codebook_base.set(header, bank.codebook_base);
  v0::pages.set(header, bank.stride / record_alignment);
  for (std::size_t kind = 0; kind < matrix_kinds; ++kind) {
    v0::code_offsets[kind].set(header, layout.matrices[kind].code_offset);
  }
  v0::scale_offset.set(header, layout.matrices[0].scale_offset);
}

void write_v1_header(const RecordLayout& layout, const Bank& bank, std::size_t expert, std::span<std::byte> header) {
  magic.set(header, v1::signature);
  v1::layer.set(header, bank.layer);
  v1::expert.set(header, expert);
  v1::encoding.set(header, static_cast<std::uint32_t>(layout.format.encoding));
  v1::stages.set(header, layout.format.stages);
  v1::width.set(header, layout.shape.width);
  v1::intermediate.set(header, layout.shape.intermediate);
  v1::codebook_base.set(header, bank.codebook_base);
  v1::pages.set(header, bank.stride / record_alignment);
  v1::group_rows.set(header, layout.format.group_rows);
  v1::group_cols.set(header, layout.format.group_cols);
  v1::scale_type.set(header, static_cast<std::uint32_t>(layout.format.scale_type));
}

std::string_view v0_header_fault(const RecordLayout& layout, const Bank& bank, std::size_t expert,
                                 std::span<const std::byte> record) {
  if (magic.get(record) != v0::signature) return not_a_record;
  if (v0::layer.get(record) != bank.layer || v0::expert.get(record) != expert) return another_expert;
  if (v0::pages.get(record) != bank.stride / record_alignment) return "its size is not the manifest's";
  if (v0::low_rank_id.get(record) != 0) return "it has a low-rank term, which the format does not define";
  const std::uint8_t format = v0::format.get(record);
  if (layout.format.index_bits == 6 ? format != v0::vq4p : format != v0::vq3r && format != v0::vq2r) {
    return "its format is not the manifest's";
  }
  if (v0::codebook_base.get(record) != bank.codebook_base) return "it names other codebooks than the manifest does";
  bool in_place = v0::scale_offset.get(record) == layout.matrices[0].scale_offset;
  for (std::size_t kind = 0; kind < matrix_kinds; ++kind) {
    in_place = in_place && v0::code_offsets[kind].get(record) == layout.matrices[kind].code_offset;
  }
  return in_place ? "" : "its sections do not have the sizes that the manifest calls for";
}

std::string_view v1_header_fault(const RecordLayout& layout, const Bank& bank, std::size_t expert,
                                 std::span<const std::byte> record) {
  if (magic.get(record) != v1::signature) return not_a_record;
  if (v1::layer.get(record) != bank.layer || v1::expert.get(record) != expert) return another_expert;
  std::array<std::byte, v1::header_bytes> expected{};
  write_v1_header(layout, bank, expert, expected);
  v1::crc.set(expected, v1::crc.get(record));
  return std::ranges::equal(expected, record.first(expected.size())) ? "" : "its header disagrees with the manifest";
}

std::uint8_t largest_byte(std::span<const std::byte> bytes) {
  std::uint8_t largest = 0;
  for (const std::byte byte : bytes) largest = std::max(largest, static_cast<std::uint8_t>(byte));
  return largest;
}

std::string_view matrix_fault(const ExpertFormat& format, const MatrixSections& matrix,
                              std::span<const std::byte> record) {
  const auto scales = record.subspan(matrix.scale_offset, matrix.scale_bytes);
  const kernels::NumberType type = format.has_codebooks() ? kernels::NumberType::f16 : format.scale_type;
  if (format.encoding == ExpertEncoding::mxfp4 ? largest_byte(scales) == 255 : !kernels::all_finite(type, scales)) {
    return "one of its scales is not a finite number";
  }
  if (format.index_bits == 8 && format.entries < 256 &&
      largest_byte(record.subspan(matrix.code_offset, matrix.code_bytes)) >= format.entries) {
    return "one of its indices is beyond the codebook";
  }
  return {};
}

Field<std::uint32_t> crc_field(const RecordLayout& layout) {
  return layout.version == FormatVersion::v0 ? v0::crc : v1::crc;
}

std::size_t checksummed_from(const RecordLayout& layout) {
  return layout.version == FormatVersion::v0 ? v0::checksummed_from : v1::checksummed_from;
}

std::uint32_t record_crc(const RecordLayout& layout, std::span<const std::byte> record) {
  return crc32(record.first(layout.used_bytes).subspan(checksummed_from(layout)));
}

}  // namespace

RecordLayout lay_out_record(FormatVersion version, const ExpertFormat& format, ExpertShape shape,
                            std::string_view source) {
  require_format(version, format, source);
  require_shape(format, shape, source);
  const MatrixSections inward{.rows = shape.intermediate, .cols = shape.width};
  const MatrixSections outward{.rows = shape.width, .cols = shape.intermediate};
  RecordLayout layout{version, format, shape, {inward, inward, outward}};

  std::size_t end = version == FormatVersion::v0 ? v0::header_bytes : v1::header_bytes;
  const auto place = [&](std::size_t bytes) {
    const std::size_t offset = version == FormatVersion::v0 ? end : round_up(end, section_alignment);
    end = offset + bytes;
    return offset;
  };
  for (MatrixSections& matrix : layout.matrices) {
    matrix.code_bytes = format.code_bytes(matrix.rows, matrix.cols);
    matrix.code_offset = place(matrix.code_bytes);
  }
  for (MatrixSections& matrix : layout.matrices) {
    matrix.scale_bytes = format.scale_bytes(matrix.rows, matrix.cols);
    matrix.scale_offset = place(matrix.scale_bytes);
  }
  if (end > max_record_bytes) {
    fail(ErrorCode::bad_file, "{}: one expert takes {}, above the limit of {}", source, format_size(end),
         format_size(max_record_bytes));
  }
  layout.used_bytes = end;
  layout.stride = round_up(end, record_alignment);
  return layout;
}

std::string_view record_fault(const RecordLayout& layout, const Bank& bank, std::size_t expert,
                              std::span<const std::byte> record) {
  if (record.size() < layout.used_bytes) return "it is cut short";
  const auto header_fault = layout.version == FormatVersion::v0 ? v0_header_fault : v1_header_fault;
  if (const auto fault = header_fault(layout, bank, expert, record); !fault.empty()) return fault;
  if (claimed_checksum(layout, record) != record_crc(layout, record)) return "its checksum does not match";
  for (const MatrixSections& matrix : layout.matrices) {
    if (const auto fault = matrix_fault(layout.format, matrix, record); !fault.empty()) return fault;
  }
  return {};
}

void refuse_record(std::string_view file, const Bank& bank, std::size_t expert, std::string_view fault) {
  fail(ErrorCode::bad_file, "{}: the record of layer {}, expert {} is {}: {}; {}", file, bank.layer, expert,
       fault == foreign_record ? "a stranger" : "damaged", fault, restore_advice);
}

std::uint32_t claimed_checksum(const RecordLayout& layout, std::span<const std::byte> header) {
  return crc_field(layout).get(header);
}

std::array<Extent, frame_parts> record_frame(const RecordLayout& layout) {
  std::array<Extent, frame_parts> frame;
  std::size_t part = 0;
  const auto skip = [&](std::size_t offset, std::size_t bytes) {
    frame[part].bytes = offset - frame[part].offset;
    frame[++part].offset = offset + bytes;
  };
  for (const MatrixSections& matrix : layout.matrices) skip(matrix.code_offset, matrix.code_bytes);
  for (const MatrixSections& matrix : layout.matrices) skip(matrix.scale_offset, matrix.scale_bytes);
  frame.back().bytes = layout.stride - frame.back().offset;
  return frame;
}

void write_header(const RecordLayout& layout, const Bank& bank, std::size_t expert, std::span<std::byte> header,
                  const SectionChecksum& add_section) {
  constexpr std::array<std::byte, section_alignment> zeros{};
  const auto frame = record_frame(layout);
  header = header.first(frame[0].bytes);
  std::ranges::fill(header, std::byte{0});
  (layout.version == FormatVersion::v0 ? write_v0_header : write_v1_header)(layout, bank, expert, header);
  std::uint32_t crc = crc32(header.subspan(checksummed_from(layout)));
  for (std::size_t part = 1; part < frame.size(); ++part) {
    const std::size_t start = frame[part - 1].offset + frame[part - 1].bytes;
    if (start < frame[part].offset) crc = add_section({start, frame[part].offset - start}, crc);
    if (part + 1 < frame.size()) crc = crc32(std::span(zeros).first(frame[part].bytes), crc);
  }
  crc_field(layout).set(header, crc);
}

void seal_record(const RecordLayout& layout, const Bank& bank, std::size_t expert, std::span<std::byte> record) {
  for (const Extent& part : record_frame(layout))
    std::ranges::fill(record.subspan(part.offset, part.bytes), std::byte{0});
  write_header(layout, bank, expert, record, [&](Extent section, std::uint32_t crc) {
    return crc32(record.subspan(section.offset, section.bytes), crc);
  });
}

}  // namespace waste::container
