#include "support/output_file.hpp"

#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>
#include <utility>

#include "io/atomic_file.hpp"
#include "io/descriptor.hpp"
#include "io/links.hpp"
#include "io/paths.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste {
namespace {

struct Destination {
  std::filesystem::path path;  ///< not a link, unless it names a descriptor
  std::optional<int> descriptor;
};

/// Stops at a name in /dev/fd, since opening or replacing the file behind it would lose what the shell's >> has kept.
Destination follow_links(std::filesystem::path path) {
  constexpr int most_links = 40;
  for (int links = 0; links < most_links; ++links) {
    if (const std::optional<int> descriptor = io::descriptor_named(path)) return {path, descriptor};
    if (!io::is_link(path)) return {path, std::nullopt};
    path = path.parent_path() / io::link_target(path);
  }
  errno = ELOOP;
  fail_with_errno("write", path);
}

bool is_stream(const std::filesystem::file_status& status) { return is_fifo(status) || is_character_file(status); }

FileKind kind_with_signature(std::string_view name, std::string_view signature) {
  return {name, [signature](std::string_view start) { return start.starts_with(signature); }};
}

}  // namespace

FileKind saved_session_kind() { return kind_with_signature("a saved conversation", "WSTA"); }
FileKind usage_list_kind() { return kind_with_signature("a list of experts", "WUSG"); }
FileKind trace_kind() { return kind_with_signature("a trace of waste-pipe's", R"({"otherData":{"version":)"); }

void require_replaceable(const std::filesystem::path& path, const FileKind& kind) {
  std::error_code absent;
  const std::filesystem::file_status found = std::filesystem::status(path, absent);
  if (!exists(found) || is_stream(found) || follow_links(path).descriptor) return;
  if (!is_regular_file(found)) fail(ErrorCode::io, "cannot write {}: it is not an ordinary file", path.string());
  if (!io::may_read_and_write(path)) fail_with_errno("write", path);

  std::string start(64 * kib, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  if (!file && !file.eof()) fail_with_errno("read", path);
  start.resize(static_cast<std::size_t>(file.gcount()));
  if (start.empty() || kind.begins(start)) return;
  fail(ErrorCode::invalid_argument, "{} exists and is not {}, so it is left as it is; use another name, or remove it",
       path.string(), kind.name);
}

OutputFile::OutputFile(std::filesystem::path path, FileKind kind, io::AtomicFile::Readers readers)
    : path_(std::move(path)), kind_(std::move(kind)) {
  require_replaceable(path_, kind_);
  const Destination destination = follow_links(path_);
  std::error_code absent;
  const std::filesystem::file_status found = std::filesystem::status(path_, absent);
  if (destination.descriptor) {
    if (io::is_read_only(*destination.descriptor)) {
      fail(ErrorCode::io, "cannot write {}: it is open only for reading", path_.string());
    }
    stream_ = io::duplicate_descriptor(*destination.descriptor);
  } else if (is_stream(found)) {
    stream_ = io::open_descriptor(path_, io::Opening::write_stream);
  } else {
    if (exists(found) && readers == io::AtomicFile::Readers::anyone) kept_permissions_ = found.permissions();
    replacement_.emplace(destination.path, kept_permissions_ ? io::AtomicFile::Readers::owner : readers);
    return;
  }
  if (stream_ < 0) fail_with_errno("write", path_);
}

OutputFile::~OutputFile() { io::close_descriptor(stream_); }

void OutputFile::write(std::span<const std::byte> bytes) {
  if (replacement_) return replacement_->write(bytes);
  if (!io::write_all(stream_, bytes)) fail_with_errno("write", path_);
}

void OutputFile::commit() {
  if (!replacement_) return;
  require_replaceable(path_, kind_);  // again, since the work may have taken hours
  replacement_->commit();
  std::error_code has_none;  // as on FAT
  if (kept_permissions_) std::filesystem::permissions(path_, *kept_permissions_, has_none);
}

}  // namespace waste
