#include "engine/session/snapshot_files.hpp"

#include <algorithm>
#include <utility>

#include "engine/session/state_file.hpp"
#include "io/paths.hpp"
#include "support/fail.hpp"

namespace waste::engine {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view snapshot_extension = ".waste-snapshot";
/// More than a file holds beside its keys and values.
constexpr std::uint64_t snapshot_overhead_bytes = 128;

/// Whether this class could have made the file, as a snapshot or as the temporary file that a crash leaves. Another
/// user's is neither trusted nor deleted.
bool is_own_snapshot(const fs::path& file) {
  const auto is_hex = [](std::string_view text, std::size_t digits) {
    return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
  };
  const auto after_last = [](std::string_view text, char mark) { return text.substr(text.rfind(mark) + 1); };
  fs::path name = file.filename();
  if (name.extension() == ".tmp" && is_hex(after_last(name.stem().string(), '.'), 8)) name = name.stem().stem();
  const std::string stem = name.stem().string();
  return name.extension() == snapshot_extension && std::ranges::count(stem, '-') >= 2 &&
         is_hex(stem.substr(0, stem.find('-')), 16) && is_hex(after_last(stem, '-'), 16) && io::is_own_file(file);
}

std::vector<fs::directory_entry> snapshots_in(const fs::path& directory) {
  std::vector<fs::directory_entry> files;
  std::error_code unreadable;
  for (const fs::directory_entry& file : fs::directory_iterator(directory, unreadable)) {
    if (is_own_snapshot(file.path())) files.push_back(file);
  }
  return files;
}

}  // namespace

SnapshotFiles::SnapshotFiles(const EngineOptions& options, std::uint64_t fingerprint, std::string_view rounding,
                             fs::file_time_type valid_from)
    : directory_(options.state_dir),
      cap_bytes_(options.state_dir_bytes),
      fingerprint_(fingerprint),
      kv_f16_(options.kv_f16),
      name_prefix_(fmt::format("{:016x}-{}-", fingerprint, rounding)) {
  std::error_code error;
  // Snapshots hold users' prompts.
  if (fs::create_directories(directory_, error)) fs::permissions(directory_, fs::perms::owner_all, error);
  if (error) fail(ErrorCode::io, "cannot create {}: {}", directory_.string(), error.message());
  make_room(0);
  for (const fs::directory_entry& file : snapshots_in(directory_)) {
    if (!file.path().filename().string().starts_with(name_prefix_) || file.last_write_time(error) < valid_from)
      continue;
    try {
      const StateFile state(file.path(), snapshot_overhead_bytes + options.context * sizeof(Key));
      if (state.summary().fingerprint == fingerprint_ && state.summary().keys.size() <= options.context) {
        entries_.push_back({file.path(), state.summary().keys});
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): damaged, too long or from a later release; it ages out
    }
  }
}

SnapshotFiles::Match SnapshotFiles::find(std::span<const Key> wanted, bool can_rewind) const {
  const std::lock_guard lock(entries_mutex_);
  Match best;
  for (const Entry& entry : entries_) {
    const std::size_t positions = reusable(entry.keys, wanted, can_rewind);
    if (positions > best.positions) best = {entry.file, positions, entry.keys.size()};
  }
  return best;
}

void SnapshotFiles::read(const Match& match, model::State& state) {
  try {
    StateFile(match.file).read(state.parts(match.held));
  } catch (const Error&) {
    forget(match.file);
    throw;
  }
  std::error_code only_ages_sooner;
  fs::last_write_time(match.file, fs::file_time_type::clock::now(), only_ages_sooner);
}

void SnapshotFiles::write(std::span<const Key> keys, const model::State& state) {
  const fs::path file =
      directory_ / fmt::format("{}{:016x}{}", name_prefix_, stable_hash(std::as_bytes(keys)), snapshot_extension);
  const std::lock_guard only_writer(writing_);
  if (const std::lock_guard lock(entries_mutex_); std::ranges::count(entries_, file, &Entry::file) > 0) return;

  const auto parts = state.parts(keys.size());
  std::uint64_t bytes = snapshot_overhead_bytes + keys.size_bytes();
  for (const std::span<std::byte> part : parts) bytes += part.size();
  if (bytes > cap_bytes_) return;
  make_room(bytes);

  StateSummary summary{.fingerprint = fingerprint_, .kv_f16 = kv_f16_, .keys = {keys.begin(), keys.end()}};
  write_state_file(file, summary, parts);
  const std::lock_guard lock(entries_mutex_);
  entries_.push_back({file, std::move(summary.keys)});
}

void SnapshotFiles::make_room(std::uint64_t bytes) {
  std::vector<std::pair<fs::file_time_type, fs::path>> by_age;
  std::error_code gone;
  for (const fs::directory_entry& file : snapshots_in(directory_))
    by_age.emplace_back(file.last_write_time(gone), file.path());
  std::ranges::sort(by_age, std::greater());
  for (const auto& [time, file] : by_age) {
    const std::uint64_t size = fs::file_size(file, gone);
    bytes += gone ? 0 : size;
    if (bytes > cap_bytes_) forget(file);
  }
}

void SnapshotFiles::forget(const fs::path& file) {
  std::error_code gone;
  fs::remove(file, gone);
  const std::lock_guard lock(entries_mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.file == file; });
}

}  // namespace waste::engine
