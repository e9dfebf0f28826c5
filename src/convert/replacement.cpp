#include "convert/replacement.hpp"

#include <algorithm>
#include <cerrno>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "container/container.hpp"
#include "convert/container_files.hpp"
#include "convert/sidecars.hpp"
#include "io/atomic_file.hpp"
#include "io/links.hpp"
#include "io/paths.hpp"
#include "support/checksum.hpp"
#include "support/fail.hpp"
#include "support/files.hpp"

namespace waste::convert {
namespace {

namespace fs = std::filesystem;

void move_file(const fs::path& from, const fs::path& to) {
  if (!io::rename_file(from, to)) fail_with_errno("replace", to);
}

/// Takes the result of making a link. False if the filesystem has no such thing.
bool made_link(bool made, const fs::path& link) {
  if (made) return true;
  for (const int unsupported : {EPERM, ENOTSUP, EOPNOTSUPP, ENOSYS, EXDEV}) {
    if (errno == unsupported) return false;
  }
  fail_with_errno("create", link);
}

void remove_folder(const fs::path& folder) {
  for (const std::string& name : list_names(folder)) remove_file(folder / name);
  if (!io::delete_empty_directory(folder) && errno != ENOENT) fail_with_errno("delete", folder);
}

/// The small files that the container's seal vouches for; none if it has no seal, or does not open.
std::map<std::string, container::FileChecksum> sealed_files(const fs::path& directory) {
  try {
    return container::Container(directory).manifest().sealed_files;
  } catch (const Error&) {
    return {};
  }
}

/// Copies each tokenizer or template that may be the user's work: one that is neither sealed nor about to return.
void keep_edited_sidecars(const fs::path& directory, const fs::path& staging, const checkpoint::Notes& note) {
  constexpr std::uint64_t limit_bytes = 256 * mib;
  if (!io::has_entry(directory / container::manifest_file)) return;  // an earlier run kept them, and began to delete
  const auto sealed = sealed_files(directory);
  for (const std::string& name : container_files(directory)) {
    if (!is_sidecar(name) || name == chat_file || !fs::is_regular_file(directory / name)) continue;
    const std::string bytes = read_file(directory / name, limit_bytes);
    const auto holds_them = [&](const fs::path& file) {
      return fs::is_regular_file(file) && read_file(file, limit_bytes) == bytes;
    };
    const auto listed = sealed.find(name);
    if (listed != sealed.end() && listed->second.crc == crc32(std::as_bytes(std::span(bytes)))) continue;
    if (holds_them(staging / name)) continue;
    fs::path copy = directory / (name + ".old");
    while (io::has_entry(copy) && !holds_them(copy)) copy += ".old";
    io::write_file_atomically(copy, bytes);
    note(fmt::format("the former {} is kept as {}", name, copy.string()));
  }
}

}  // namespace

Replacement::Replacement(const fs::path& directory)
    : directory_(directory),
      work_(directory / work_folder),
      staging_(work_ / "new"),
      old_(work_ / "old"),
      current_(work_ / "current") {}

std::optional<fs::path> Replacement::linked_directory(std::string_view name) const {
  if (!io::is_link(directory_ / name) || !io::makes_links()) return std::nullopt;
  fs::path place = io::real_path(directory_ / name).parent_path();
  if (place.empty() || on_same_drive(place, directory_) || !io::may_write(place)) return std::nullopt;
  return place;
}

void Replacement::prepare(std::span<const std::string> large_files) const {
  make_directory(staging_);
  for (const std::string& name : large_files) {
    const auto place = linked_directory(name);
    if (!place) continue;
    fs::path target;
    while (target.empty() || io::has_entry(target)) {
      target = *place / fs::path(name).replace_extension(fmt::format("{:08x}.bin", std::random_device()()));
    }
    point(staging_ / name, target);
  }
}

void Replacement::point(const fs::path& link, const fs::path& target) const {
  const fs::path made = work_ / "link.tmp";
  remove_file(made);
  if (!io::make_symbolic_link(target, made)) fail_with_errno("create", link);
  move_file(made, link);
}

bool Replacement::link_old_files(std::span<const std::string> names) const {
  make_directory(old_);
  for (const std::string& name : names) {
    const fs::path file = directory_ / name;
    const fs::path kept = old_ / name;
    const bool linked = io::is_link(file)
                            ? io::make_symbolic_link(fs::absolute(directory_) / io::link_target(file), kept)
                            : io::make_hard_link(file, kept);
    if (!made_link(linked, kept)) return false;
  }
  io::sync_directory(old_);
  return made_link(io::make_symbolic_link(old_.filename(), current_), current_);
}

void Replacement::put_in_force(const checkpoint::Notes& note) const {
  keep_edited_sidecars(directory_, staging_, note);
  const std::vector<std::string> old_names = container_files(directory_);
  std::vector<std::string> left_behind;
  for (const std::string& name : old_names) {
    const fs::path target = io::real_path(directory_ / name);
    if (!target.empty() && io::is_link(directory_ / name)) left_behind.push_back(target.string());
  }
  std::set<std::string> names(old_names.begin(), old_names.end());
  for (const std::string& name : container_files(staging_)) {
    names.insert(name);
    if (io::is_link(staging_ / name)) io::sync_directory(io::link_target(staging_ / name).parent_path());
  }

  if (link_old_files(old_names)) {
    io::sync_directory(work_);
    for (const std::string& name : names) point(directory_ / name, work_folder / current_.filename() / name);
    io::sync_directory(directory_);
    point(current_, staging_.filename());
    io::sync_directory(work_);
  } else {
    remove_container_files(directory_);
    io::sync_directory(directory_);
    io::write_file_atomically(current_, "");
  }
  settle();
  for (const std::string& file : left_behind) {
    note(fmt::format("{} no longer links to {}; delete that if nothing else uses it", directory_.string(), file));
  }
}

bool Replacement::has_happened() const {
  return io::has_entry(current_) && io::link_target(current_) != old_.filename();
}

void Replacement::settle() const {
  if (!io::has_entry(current_)) return;
  const bool forwards = has_happened();
  const fs::path& from = forwards ? staging_ : old_;
  std::vector<std::string> names = container_files(from);
  std::ranges::reverse(names);  // the manifest last
  for (const std::string& name : names) {
    if (forwards || is_stand_in(directory_ / name)) move_file(from / name, directory_ / name);
  }
  for (const std::string& name : list_names(directory_)) {
    if (is_stand_in(directory_ / name)) remove_file(directory_ / name);
  }
  io::sync_directory(directory_);
}

void Replacement::tidy() const {
  remove_file(current_);
  remove_folder(old_);
}

void Replacement::discard() const {
  for (const std::string& name : list_names(staging_)) {
    if (io::is_link(staging_ / name)) remove_file(io::link_target(staging_ / name));
  }
  remove_folder(staging_);
}

}  // namespace waste::convert
