#include "convert/output_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "container/manifest.hpp"
#include "convert/sidecars.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::convert {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view work_folder = ".waste-convert";
constexpr std::string_view journal_file = "journal.json";
constexpr std::uint64_t max_journal_bytes = 64 * mib;

bool is_container_file(std::string_view name) {
  return name == container::manifest_file || name == container::trunk_file || name == container::codebooks_file ||
         name == container::usage_file || name == container::checksums_file || is_sidecar(name) ||
         (name.starts_with("experts-L") && name.ends_with(".bin"));
}

/// What an AtomicFile leaves when its process is killed.
bool is_leftover(const fs::path& name) {
  return name.extension() == ".tmp" && is_container_file(name.stem().stem().string());
}

/// What a system puts in a directory that its user would call empty.
bool is_clutter(std::string_view name) { return name == work_folder || name == "lost+found" || name == ".DS_Store"; }

std::vector<fs::path> list_names(const fs::path& directory) {
  std::vector<fs::path> names;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) fail(ErrorCode::io, "cannot list {}: {}", directory.string(), error.message());
  return names;
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void make_directory(const fs::path& path) {
  std::error_code error;
  if (fs::create_directories(path, error)) sync_directory(path / "..");
  if (error) fail(ErrorCode::io, "cannot create {}: {}", path.string(), error.message());
}

}  // namespace

/// The system releases it however the process ends.
class OutputDirectory::Lock {
 public:
  explicit Lock(const fs::path& directory)
      : descriptor_(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ < 0) {
      fail(ErrorCode::io, "cannot write into {}: {}", directory.string(), std::generic_category().message(errno));
    }
    if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      ::close(descriptor_);
      fail(ErrorCode::io, "another conversion is writing to {}", directory.string());
    }
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { ::close(descriptor_); }

 private:
  int descriptor_;
};

OutputDirectory::OutputDirectory(fs::path path, bool force) : path_(std::move(path)), work_(path_ / work_folder) {
  if (path_.empty()) fail(ErrorCode::invalid_argument, "the output directory has no name");
  if (is_present(path_)) inspect(force);
}

void OutputDirectory::inspect(bool force) {
  lock_ = std::make_shared<Lock>(path_);
  if (const fs::path file = work_ / journal_file; is_present(file)) {
    try {
      journal_ = parse_journal(read_file(file, max_journal_bytes), file.string());
    } catch (const Error& error) {
      if (error.code() == ErrorCode::io) throw;
      if (!force) fail(error.code(), "{}; use --force to start again", error.what());
    }
  } else if (is_present(path_ / container::manifest_file) && is_present(path_ / container::trunk_file)) {
    if (!force) fail(ErrorCode::io, "{} is already a finished container; use --force to replace it", path_.string());
  } else {
    for (const fs::path& name : list_names(path_)) {
      if (is_clutter(name.string())) continue;
      fail(ErrorCode::io, "{} is not empty and is not a container; choose another directory", path_.string());
    }
  }
}

fs::path OutputDirectory::kept_opening(const std::string& shard) const { return work_ / (shard + ".opening"); }

fs::path OutputDirectory::existing_path() const {
  fs::path path = fs::absolute(path_);
  while (!is_present(path) && path.has_relative_path()) path = path.parent_path();
  return path;
}

std::uint64_t OutputDirectory::container_bytes() const {
  if (!lock_) return 0;
  std::uint64_t sum = 0;
  for (const fs::path& name : list_names(path_)) {
    const bool counts = is_container_file(name.string()) && fs::is_regular_file(fs::symlink_status(path_ / name));
    if (counts) sum += fs::file_size(path_ / name);
  }
  return sum;
}

void OutputDirectory::begin(const Journal& journal) {
  if (!lock_) {
    make_directory(path_);
    inspect(false);
    if (journal_) fail(ErrorCode::io, "another conversion has begun in {}", path_.string());
  }
  // The journal comes first: it is what marks the directory as ours once the manifest has gone.
  make_directory(work_);
  save(journal);
  remove_file(path_ / container::manifest_file);
  sync_directory(path_);
  for (const fs::path& name : list_names(path_)) {
    if (is_leftover(name) || (journal.steps_done == 0 && is_container_file(name.string()))) remove_file(path_ / name);
  }
  if (journal.steps_done > 0) return;
  for (const fs::path& name : list_names(work_)) {
    if (name != journal_file) remove_file(work_ / name);
  }
}

void OutputDirectory::save(const Journal& journal) const {
  write_file_atomically(work_ / journal_file, format_journal(journal));
}

void OutputDirectory::finish() const {
  remove_file(work_ / journal_file);
  std::error_code harmless;
  fs::remove_all(work_, harmless);
}

void remove_file(const fs::path& path) {
  if (::unlink(path.c_str()) == 0 || errno == ENOENT) return;
  fail(ErrorCode::io, "cannot delete {}: {}", path.string(), std::generic_category().message(errno));
}

}  // namespace waste::convert
