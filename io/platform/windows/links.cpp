#ifdef _WIN32

#include "io/links.hpp"

#include <cerrno>
#include <string>
#include <system_error>

#include "io/platform/windows/win32.hpp"

namespace waste::io {
namespace {

/// Files in cloud folders are reparse points too, but do not stand for another name. Doubt counts as a link, whose
/// contents nothing deletes.
bool is_reparsed_in_place(const std::filesystem::path& path) {
  const windows::Handle entry = windows::open_entry(path, 0, FILE_FLAG_OPEN_REPARSE_POINT);
  FILE_ATTRIBUTE_TAG_INFO about{};
  return entry && GetFileInformationByHandleEx(entry.get(), FileAttributeTagInfo, &about, sizeof about) != FALSE &&
         about.ReparseTag != 0 && !IsReparseTagNameSurrogate(about.ReparseTag);
}

}  // namespace

std::filesystem::file_type entry_type(const std::filesystem::path& path) {
  using Type = std::filesystem::file_type;
  const DWORD attributes = GetFileAttributesW(path.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) {
    return windows::errno_of(GetLastError()) == ENOENT ? Type::not_found : Type::none;
  }
  if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 && !is_reparsed_in_place(path)) return Type::symlink;
  return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? Type::directory : Type::regular;
}

std::filesystem::path link_target(const std::filesystem::path& path) {
  return is_link(path) ? real_path(path) : std::filesystem::path();
}

std::filesystem::path real_path(const std::filesystem::path& path) {
  const windows::Handle entry = windows::open_entry(path);
  if (!entry) return {};
  constexpr DWORD longest_path = 32768;
  std::wstring name(longest_path, L'\0');
  name.resize(GetFinalPathNameByHandleW(entry.get(), name.data(), longest_path, 0));
  // Some drivers of RAM disks and shared folders cannot tell.
  if (std::error_code unknown; name.empty()) return std::filesystem::canonical(path, unknown);
  if (name.starts_with(LR"(\\?\UNC\)")) return name.replace(0, 7, LR"(\)");
  return name.starts_with(LR"(\\?\)") ? name.substr(4) : name;
}

}  // namespace waste::io

#endif
