#ifndef _WIN32

#include "io/links.hpp"

#include <system_error>

namespace waste::io {

std::filesystem::file_type entry_type(const std::filesystem::path& path) {
  std::error_code unknown;
  return symlink_status(path, unknown).type();
}

std::filesystem::path link_target(const std::filesystem::path& path) {
  std::error_code not_a_link;
  return read_symlink(path, not_a_link);
}

std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code absent;
  return canonical(path, absent);
}

}  // namespace waste::io

#endif
