#pragma once
// One expert's record in a bank. docs/formats.md gives the bytes.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kernels/experts/expert_format.hpp"

namespace waste::container {

enum class FormatVersion {
  v0,  ///< WASTE's
  v1,  ///< for whatever WASTE cannot run; containers of version 2 have these records too
};

inline constexpr std::size_t record_alignment = 4096;
/// Of a record's sections in v1, and of the trunk tensors that we write.
inline constexpr std::size_t section_alignment = 64;
/// Gate, up and down, in that order wherever they are indexed.
inline constexpr std::size_t matrix_kinds = 3;
inline constexpr std::size_t max_expert_dimension = std::size_t{1} << 20;
/// In every format, the codes and scales of a matrix can be cut before any multiple of this many rows.
inline constexpr std::size_t band_rows = 128;

/// Gate and up are intermediate × width; down is width × intermediate.
struct ExpertShape {
  std::size_t width = 0;
  std::size_t intermediate = 0;

  bool operator==(const ExpertShape&) const = default;
};

/// Where one matrix lies in a record.
struct MatrixSections {
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::size_t code_offset = 0;
  std::size_t code_bytes = 0;
  std::size_t scale_offset = 0;
  std::size_t scale_bytes = 0;

  kernels::ExpertMatrix view(const std::byte* record) const {
    return {rows, cols, record + code_offset, record + scale_offset};
  }
  std::span<std::byte> codes(std::span<std::byte> record) const { return record.subspan(code_offset, code_bytes); }
  std::span<std::byte> scales(std::span<std::byte> record) const { return record.subspan(scale_offset, scale_bytes); }
};

/// The same for every record of a container.
struct RecordLayout {
  FormatVersion version = FormatVersion::v0;
  kernels::ExpertFormat format;
  ExpertShape shape;
  std::array<MatrixSections, matrix_kinds> matrices;
  std::size_t used_bytes = 0;  ///< header and sections
  std::size_t stride = 0;      ///< the same, rounded up to record_alignment: what a read of a record needs
};

/// Throws, naming `source`, if the version cannot hold such experts.
RecordLayout lay_out_record(FormatVersion version, const kernels::ExpertFormat& format, ExpertShape shape,
                            std::string_view source);

/// The file that holds the experts of one layer.
struct Bank {
  std::size_t layer = 0;
  std::string file;  ///< a bare name
  std::size_t experts = 0;
  std::uint64_t stride = 0;       ///< at least the layout's; record e starts at e × stride
  std::size_t codebook_base = 0;  ///< position of the layer's first codebook
  std::optional<std::uint32_t> codebooks_crc;

  std::uint64_t bytes() const { return experts * stride; }
};

/// Why `record` is not a sound record of that expert, as a phrase, or empty if it is. Never allocates.
std::string_view record_fault(const RecordLayout& layout, const Bank& bank, std::size_t expert,
                              std::span<const std::byte> record);
/// The fault of a record that is sound, but not the one that its container was made with.
inline constexpr std::string_view foreign_record = "it belongs to another container";
inline constexpr std::string_view restore_advice = "copy it again, or convert the model again";
/// Throws an error that names the record and its fault.
[[noreturn]] void refuse_record(std::string_view file, const Bank& bank, std::size_t expert, std::string_view fault);

inline constexpr std::size_t least_header_bytes = 48;
/// The checksum that a record's header gives, from its first least_header_bytes.
std::uint32_t claimed_checksum(const RecordLayout& layout, std::span<const std::byte> header);

/// A range of a record.
struct Extent {
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

inline constexpr std::size_t frame_parts = 2 * matrix_kinds + 1;
/// All of a record but its sections: the header, then the zeros after each section.
std::array<Extent, frame_parts> record_frame(const RecordLayout& layout);

/// Continues a CRC with the bytes of a section.
using SectionChecksum = std::function<std::uint32_t(Extent section, std::uint32_t crc)>;
/// Writes the header, with its checksum, of a record whose sections need not be in memory.
void write_header(const RecordLayout& layout, const Bank& bank, std::size_t expert, std::span<std::byte> header,
                  const SectionChecksum& add_section);

/// Writes the header, checksum and padding of a record of layout.stride bytes whose sections are filled.
void seal_record(const RecordLayout& layout, const Bank& bank, std::size_t expert, std::span<std::byte> record);

}  // namespace waste::container
