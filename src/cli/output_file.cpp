#include "cli/output_file.hpp"

#include <cerrno>
#include <span>
#include <system_error>

#include "support/fail.hpp"

namespace waste::cli {

OutputFile::OutputFile(const std::filesystem::path& path) : path_(path) {
  std::error_code unknown;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, unknown);
  if (!exists(status) || is_regular_file(status)) {
    atomic_.emplace(path);
    return;
  }
  stream_.open(path, std::ios::binary);
  check_stream();
}

void OutputFile::write(std::string_view bytes) {
  if (atomic_) return atomic_->write(std::as_bytes(std::span(bytes)));
  stream_ << bytes;
  check_stream();
}

void OutputFile::commit() {
  if (atomic_) return atomic_->commit();
  stream_.close();
  check_stream();
}

void OutputFile::check_stream() const {
  if (!stream_) fail(ErrorCode::io, "cannot write {}: {}", path_.string(), std::generic_category().message(errno));
}

}  // namespace waste::cli
