#pragma once
// Writing to a path that a user names, where a slip of the hand must cost nothing.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "io/atomic_file.hpp"

namespace waste {

struct FileKind {
  std::string_view name;  ///< completes "it is not …"
  /// Whether a file that begins so is of this kind. `start` is up to 64 KiB, and never empty.
  std::function<bool(std::string_view start)> begins;
};

/// The kinds that the library writes. docs/formats.md gives their bytes.
FileKind saved_session_kind();
FileKind usage_list_kind();
FileKind trace_kind();

/// Throws, naming `path`, if writing there would destroy anything but a file of this kind.
void require_replaceable(const std::filesystem::path& path, const FileKind& kind);

/// An ordinary file, or the one that a link leads to, is replaced only by commit(), and only if it is empty or of the
/// same kind. A pipe, a terminal or an open descriptor such as /dev/stdout is written through.
class OutputFile {
 public:
  /// With Readers::anyone, a file that is replaced keeps its permissions.
  OutputFile(std::filesystem::path path, FileKind kind,
             io::AtomicFile::Readers readers = io::AtomicFile::Readers::anyone);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view bytes) { write(std::as_bytes(std::span(bytes))); }
  void commit();

 private:
  std::filesystem::path path_;
  FileKind kind_;
  std::optional<io::AtomicFile> replacement_;
  std::optional<std::filesystem::perms> kept_permissions_;
  int stream_ = -1;
};

}  // namespace waste
