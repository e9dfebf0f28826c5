#include "io/atomic_file.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <random>
#include <utility>

#include "io/descriptor.hpp"
#include "io/error.hpp"
#include "io/paths.hpp"
#include "io/system.hpp"

namespace waste::io {

AtomicFile::AtomicFile(std::filesystem::path path, Readers readers)
    : path_(std::move(path)),
      temporary_(fmt::format("{}.{:08x}.tmp", path_.string(), std::random_device()())),
      descriptor_(open_descriptor(temporary_, readers == Readers::owner ? Opening::create_private : Opening::create)) {
  if (descriptor_ < 0) throw Error::from_errno("write", path_.string(), errno);
}

AtomicFile::~AtomicFile() {
  close_descriptor(descriptor_);
  if (!temporary_.empty()) delete_file(temporary_);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!write_all(descriptor_, bytes)) throw Error::from_errno("write", path_.string(), errno);
}

void AtomicFile::commit() {
  if (!make_durable(descriptor_) || !rename_file(temporary_, path_))
    throw Error::from_errno("write", path_.string(), errno);
  temporary_.clear();
  sync_directory(path_.parent_path());
}

void write_file_atomically(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(bytes)));
  file.commit();
}

}  // namespace waste::io
