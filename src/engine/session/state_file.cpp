#include "engine/session/state_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "io/atomic_file.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"
#include "support/output_file.hpp"
#include "support/sizes.hpp"

namespace waste::engine {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(std::size_t) == 8);

constexpr std::array<char, 4> state_magic{'W', 'S', 'T', 'A'};
constexpr std::uint32_t state_version = 1;

struct StateHeader {
  std::array<char, 4> magic = state_magic;
  std::uint32_t version = state_version;
  std::uint64_t summary_bytes = 0;
  std::uint64_t value_bytes = 0;
  std::uint32_t summary_crc = 0;
  std::uint32_t value_crc = 0;
};
static_assert(sizeof(StateHeader) == 32);

/// A summary is 64-bit numbers, and arrays that each follow their length.
class SummaryWriter {
 public:
  void number(std::uint64_t value) { bytes.append(reinterpret_cast<const char*>(&value), sizeof value); }
  template <class Array>
  void array(const Array& values) {
    number(values.size());
    if (!values.empty()) bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(values[0]));
  }
  std::string bytes;
};

class SummaryReader {
 public:
  SummaryReader(std::string_view bytes, std::string_view source) : rest_(bytes), source_(source) {}

  std::uint64_t number() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(1, sizeof value).data(), sizeof value);
    return value;
  }
  template <class Array>
  void array(Array& values) {
    const std::string_view bytes = take(number(), sizeof(values[0]));
    values.resize(bytes.size() / sizeof(values[0]));
    if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  }

 private:
  std::string_view take(std::uint64_t count, std::size_t each) {
    if (count > rest_.size() / each) fail(ErrorCode::bad_file, "{} is damaged: its summary ends too soon", source_);
    const std::string_view taken = rest_.substr(0, count * each);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view rest_;
  std::string_view source_;
};

std::string format_state_summary(const StateSummary& summary) {
  SummaryWriter out;
  out.number(summary.fingerprint);
  out.number((summary.kv_f16 ? 1U : 0U) | (summary.has_logits ? 2U : 0U));
  out.array(summary.keys);
  out.array(summary.content.tokens);
  out.array(summary.content.boundaries);
  out.array(summary.note);
  out.number(summary.content.images.size());
  for (const Image& image : summary.content.images) {
    out.array(image.name);
    out.array(image.bytes);
  }
  return std::move(out.bytes);
}

}  // namespace

std::uint64_t most_summary_bytes(std::uint64_t budget_bytes, std::size_t context) {
  constexpr std::uint64_t bytes_a_position = 64;  // its key, its token and its text in a note
  if (budget_bytes == 0) return max_summary_bytes;
  return std::max(budget_bytes / 32, 4 * mib) + context * bytes_a_position;
}

StateSummary parse_state_summary(std::string_view bytes, std::string_view source) {
  SummaryReader in(bytes, source);
  StateSummary summary;
  summary.fingerprint = in.number();
  const std::uint64_t flags = in.number();
  if (flags > 3) fail(ErrorCode::unsupported, "{} was saved by a later release", source);
  summary.kv_f16 = (flags & 1U) != 0;
  summary.has_logits = (flags & 2U) != 0;
  in.array(summary.keys);
  in.array(summary.content.tokens);
  in.array(summary.content.boundaries);
  in.array(summary.note);
  for (std::uint64_t left = in.number(); left > 0; --left) {
    Image& image = summary.content.images.emplace_back();
    in.array(image.name);
    in.array(image.bytes);
  }
  return summary;
}

void write_state_file(const std::filesystem::path& path, const StateSummary& summary,
                      std::span<const std::span<std::byte>> parts) {
  const std::string text = format_state_summary(summary);
  if (text.size() > max_summary_bytes) {
    fail(ErrorCode::invalid_argument, "cannot write {}: its text and images exceed {}", path.string(),
         format_size(max_summary_bytes));
  }
  StateHeader header{.summary_bytes = text.size(), .summary_crc = crc32(std::as_bytes(std::span(text)))};
  for (const std::span<std::byte> part : parts) {
    header.value_bytes += part.size();
    header.value_crc = crc32(part, header.value_crc);
  }
  OutputFile file(path, saved_session_kind(), io::AtomicFile::Readers::owner);
  file.write(std::as_bytes(std::span(&header, 1)));
  file.write(std::as_bytes(std::span(text)));
  for (const std::span<std::byte> part : parts) file.write(part);
  file.commit();
}

StateFile::StateFile(const std::filesystem::path& path, std::uint64_t limit_bytes) : file_(path) {
  const std::uint64_t size = file_.size();
  StateHeader header{.magic = {}};
  if (size >= sizeof header) file_.read(0, std::as_writable_bytes(std::span(&header, 1)));
  if (header.magic != state_magic)
    fail(ErrorCode::bad_file, "{} is not a conversation saved by waste-pipe", path.string());
  if (header.version != state_version) {
    fail(ErrorCode::unsupported, "{} has format version {}, and this release reads {}", path.string(), header.version,
         state_version);
  }
  value_offset_ = sizeof header + header.summary_bytes;
  value_bytes_ = header.value_bytes;
  value_crc_ = header.value_crc;
  require(header.summary_bytes <= max_summary_bytes && value_offset_ <= size && value_bytes_ == size - value_offset_,
          "its size is not what its header says");
  if (header.summary_bytes > limit_bytes) {
    fail(ErrorCode::out_of_memory, "{} holds {} of text and images, and there is room for {}; raise --budget or --ctx",
         path.string(), format_size(header.summary_bytes), format_size(limit_bytes));
  }

  require(crc32(file_, sizeof header, header.summary_bytes) == header.summary_crc, "its checksum does not match");
  std::string text(header.summary_bytes, '\0');
  file_.read(sizeof header, std::as_writable_bytes(std::span(text)));

  summary_ = parse_state_summary(text, path.string());
}

void StateFile::require(bool sound, std::string_view cause) const {
  if (!sound) fail(ErrorCode::bad_file, "{} is damaged: {}", file_.path().string(), cause);
}

void StateFile::verify() const {
  require(crc32(file_, value_offset_, value_bytes_) == value_crc_, "its checksum does not match");
}

void StateFile::read(std::span<const std::span<std::byte>> parts) const {
  std::uint64_t wanted_bytes = 0;
  for (const std::span<std::byte> part : parts) wanted_bytes += part.size();
  require(wanted_bytes == value_bytes_, "its state has the wrong size");

  std::uint64_t offset = value_offset_;
  std::uint32_t crc = 0;
  for (const std::span<std::byte> part : parts) {
    file_.read(offset, part);
    offset += part.size();
    crc = crc32(part, crc);
  }
  require(crc == value_crc_, "its checksum does not match");
}

}  // namespace waste::engine
