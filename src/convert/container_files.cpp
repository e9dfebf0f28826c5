#include "convert/container_files.hpp"

#include <algorithm>
#include <cerrno>

#include "container/manifest.hpp"
#include "convert/sidecars.hpp"
#include "io/atomic_file.hpp"
#include "io/descriptor.hpp"
#include "io/links.hpp"
#include "io/paths.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::convert {
namespace {

namespace fs = std::filesystem;

bool is_bank_name(std::string_view name) {
  constexpr std::string_view start = "experts-L";
  const std::size_t end = name.find_first_not_of("0123456789", start.size());
  return name.starts_with(start) && end != std::string_view::npos && end > start.size() && name.substr(end) == ".bin";
}

bool is_container_name(std::string_view name) {
  return name == container::manifest_file || name == container::trunk_file || name == container::codebooks_file ||
         name == container::checksums_file || is_sidecar(name) || is_bank_name(name);
}

}  // namespace

std::vector<std::string> list_names(const fs::path& directory) {
  std::vector<std::string> names;
  if (!io::has_entry(directory)) return names;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename().string());
  }
  if (error) fail(ErrorCode::io, "cannot list {}: {}", directory.string(), error.message());
  std::ranges::sort(names);
  return names;
}

bool is_stand_in(const fs::path& path) { return io::link_target(path).parent_path().parent_path() == work_folder; }

bool has_users_chat_file(const fs::path& directory) {
  const fs::path file = directory / chat_file;
  if (!io::has_entry(file) || is_stand_in(file)) return false;
  return io::entry_type(file) != fs::file_type::regular || !is_stock_chat_file(read_file(file, 16 * mib));
}

std::vector<std::string> container_files(const fs::path& directory) {
  std::vector<std::string> names = list_names(directory);
  std::erase_if(names, [&](const std::string& name) {
    return !is_container_name(name) || (name == chat_file && has_users_chat_file(directory));
  });
  std::ranges::partition(names, [](const std::string& name) { return name == container::manifest_file; });
  return names;
}

void remove_container_files(const fs::path& directory) {
  for (const std::string& name : container_files(directory)) {
    remove_file(directory / name);
    if (name == container::manifest_file) io::sync_directory(directory);
  }
}

void remove_leftovers(const fs::path& directory) {
  constexpr std::size_t tag_length = 9;  // of the dot and eight digits that io::AtomicFile adds before .tmp
  for (const fs::path name : list_names(directory)) {
    const bool temporary = name.extension() == ".tmp" && name.stem().extension().string().size() == tag_length;
    if (temporary && is_container_name(name.stem().stem().string())) remove_file(directory / name);
  }
}

void remove_file(const fs::path& path) {
  if (!io::delete_file(path) && errno != ENOENT) fail_with_errno("delete", path);
}

void make_directory(const fs::path& path) {
  std::error_code error;
  if (fs::create_directories(path, error)) io::sync_directory(path / "..");
  if (error) fail(ErrorCode::io, "cannot create {}: {}", path.string(), error.message());
}

bool on_same_drive(const fs::path& one, const fs::path& other) {
  const std::optional<io::FileStatus> first = io::path_status(one);
  const std::optional<io::FileStatus> second = io::path_status(other);
  return first && second && first->drive == second->drive;
}

}  // namespace waste::convert
