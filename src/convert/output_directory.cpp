#include "convert/output_directory.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "container/manifest.hpp"
#include "convert/container_files.hpp"
#include "io/atomic_file.hpp"
#include "io/links.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::convert {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view journal_file = "journal.json";
constexpr std::uint64_t max_journal_bytes = 64 * mib;

/// What a system puts in a directory that its user would call empty.
bool is_clutter(std::string_view name) { return name == work_folder || name == "lost+found" || name == ".DS_Store"; }

bool is_kept_opening(std::string_view name) { return name.ends_with(".opening"); }

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

}  // namespace

OutputDirectory::OutputDirectory(fs::path path, bool force)
    : path_(std::move(path)), work_(path_ / work_folder), replacement_(path_) {
  if (path_.empty()) fail(ErrorCode::invalid_argument, "the output directory has no name");
  if (is_present(path_)) inspect(force);
}

void OutputDirectory::inspect(bool force) {
  lock_ = std::make_shared<DirectoryLock>(path_, "conversion");
  const auto has = [&](std::string_view name) { return io::has_entry(path_ / name); };
  holds_container_ = replacement_.has_happened() ||
                     (has(container::manifest_file) && (has(container::trunk_file) || has(container::checksums_file)));
  if (is_present(work_ / journal_file)) {
    read_journal(force);
  } else if (!holds_container_ && !std::ranges::all_of(list_names(path_), is_clutter)) {
    fail(ErrorCode::io, "{} is not empty and is not a container; choose another directory", path_.string());
  }
  // A conversion that was stopped between publishing and tidying up replaces nothing.
  if (holds_container_ && !force && (!journal_ || journal_->replaces)) {
    fail(ErrorCode::io, "{} is already a finished container; use --force to replace it", path_.string());
  }
}

void OutputDirectory::read_journal(bool force) {
  const fs::path file = work_ / journal_file;
  holds_reclaimed_work_ = std::ranges::any_of(list_names(work_), is_kept_opening);
  try {
    journal_ = parse_journal(read_file(file, max_journal_bytes), file.string());
    if (journal_->steps_done == 0) journal_.reset();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::io) throw;
    if (holds_reclaimed_work_) {
      fail(error.code(), "{}, and --reclaim has deleted shards; to start again, put them back and delete {}",
           error.what(), (holds_container_ ? work_ : path_).string());
    }
    if (!force) fail(error.code(), "{}; use --force to start again", error.what());
  }
}

fs::path OutputDirectory::existing_path() const {
  fs::path path = fs::absolute(path_);
  while (!is_present(path) && path.has_relative_path()) path = path.parent_path();
  return path;
}

const fs::path& OutputDirectory::destination(const Journal& journal) const {
  return journal.replaces ? replacement_.staging() : path_;
}

fs::path OutputDirectory::kept_opening(const std::string& shard) const { return work_ / (shard + ".opening"); }

void OutputDirectory::begin(const Journal& journal, std::span<const std::string> large_files) {
  if (!lock_) {
    make_directory(path_);
    inspect(false);
    if (journal_) fail(ErrorCode::io, "another conversion has begun in {}", path_.string());
  }
  make_directory(work_);
  replacement_.settle();
  const bool afresh = journal.steps_done == 0;
  for (const std::string& name : list_names(work_)) {
    if (afresh && is_kept_opening(name)) remove_file(work_ / name);
  }
  // The journal comes next: it marks the directory as ours, and says which container is in force once tidied.
  save(journal);
  replacement_.tidy();
  remove_leftovers(path_);
  if (afresh) replacement_.discard();
  if (afresh && !journal.replaces) remove_container_files(path_);
  if (journal.replaces) replacement_.prepare(large_files.first(afresh ? large_files.size() : 0));
}

void OutputDirectory::save(const Journal& journal) const {
  io::write_file_atomically(work_ / journal_file, format_journal(journal));
}

void OutputDirectory::finish(Journal journal, const checkpoint::Notes& note) const {
  if (std::exchange(journal.replaces, false)) {
    replacement_.put_in_force(note);
    save(journal);
    replacement_.tidy();
  }
  remove_file(work_ / journal_file);
  std::error_code harmless;
  fs::remove_all(work_, harmless);
}

}  // namespace waste::convert
