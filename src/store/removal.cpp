#include "store/removal.hpp"

#include <algorithm>
#include <optional>

#include "convert/container_files.hpp"
#include "io/links.hpp"
#include "store/layout.hpp"
#include "support/directory_lock.hpp"
#include "support/fail.hpp"

namespace waste::store {
namespace {

using FileType = std::filesystem::file_type;

/// Counts what is there now as freed, and notes where its links lead.
void take_stock(const std::filesystem::path& directory, Removal& removal) {
  if (io::entry_type(directory) != FileType::directory) return;
  for (const std::string& name : convert::container_files(directory)) {
    const std::filesystem::path file = directory / name;
    if (io::entry_type(file) == FileType::regular) removal.freed_bytes += file_size(file);
    if (io::entry_type(file) != FileType::symlink || convert::is_stand_in(file)) continue;
    if (auto target = io::real_path(file); !target.empty()) removal.kept.push_back(std::move(target));
  }
}

void note_what_is_left(const std::filesystem::path& directory, Removal& removal) {
  if (io::entry_type(directory) != FileType::directory) return;
  for (const std::string& name : convert::list_names(directory)) removal.kept.push_back(directory / name);
}

}  // namespace

void remove_partial(const std::filesystem::path& partial) {
  // With a download's journal there, even a chat.json is ours.
  const std::filesystem::path staged = partial / staged_folder;
  if (io::entry_type(partial / download_journal_file) == FileType::regular &&
      io::entry_type(staged) == FileType::directory && !read_receipt(staged)) {
    write_receipt(staged, {});
  }
  remove_own_files(staged);
  for (const std::string& name : convert::list_names(partial)) {
    if (name.starts_with(download_journal_file)) convert::remove_file(partial / name);
  }
  std::error_code not_empty;
  std::filesystem::remove(partial, not_empty);
}

Removal remove_model(const Store& store, const Entry& entry) {
  Removal removal;
  if (io::entry_type(entry.path) == FileType::symlink) {
    removal.kept.push_back((store.directory() / io::link_target(entry.path)).lexically_normal());
    convert::remove_file(entry.path);
    return removal;
  }

  const bool is_partial = entry.path.extension() == partial_suffix && !entry.ready;
  const std::filesystem::path partial = is_partial ? entry.path : partial_of(entry.path);
  if (!is_partial && !is_stores_own(store, entry.path)) {
    fail(ErrorCode::invalid_argument, "{} was not made by `waste-pipe pull`, so it is yours to delete: {}", entry.name,
         entry.path.string());
  }
  std::optional<DirectoryLock> no_pull;
  if (io::entry_type(partial) == FileType::directory) no_pull.emplace(partial, "pull");
  if (!is_partial) {
    const DirectoryLock no_conversion(entry.path, "conversion");
    take_stock(entry.path, removal);
    remove_own_files(entry.path);
    note_what_is_left(entry.path, removal);
  }
  if (no_pull) {
    take_stock(partial / staged_folder, removal);
    remove_partial(partial);
    note_what_is_left(partial / staged_folder, removal);
  }
  return removal;
}

}  // namespace waste::store
