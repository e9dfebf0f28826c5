#include "convert/space.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "convert/container_files.hpp"
#include "io/links.hpp"
#include "io/paths.hpp"
#include "support/fail.hpp"

namespace waste::convert {
namespace {

/// Where it cannot be told, a write finds out.
std::uint64_t free_bytes_at(const std::filesystem::path& directory) {
  return io::free_bytes(directory).value_or(UINT64_MAX);
}

/// Starting afresh deletes it, and resuming writes over what the journal does not cover.
std::uint64_t unfinished_bytes(const Job& job) {
  std::uint64_t sum = 0;
  for (const std::string& name : container_files(job.destination())) {
    const std::filesystem::path file = job.destination() / name;
    if (io::entry_type(file) == std::filesystem::file_type::regular) sum += file_size(file);
  }
  return sum;
}

/// The output directory's drive first.
std::vector<Space> measure_drives(const Job& job) {
  const std::filesystem::path home = job.output.existing_path();
  std::vector<Space> drives{{job.output.path(), 0, free_bytes_at(home)}};
  const auto find_drive = [&](std::string_view file) -> std::size_t {
    const auto linked = job.journal.replaces ? job.output.replacement().linked_directory(file) : std::nullopt;
    if (!linked) return 0;
    for (std::size_t i = 1; i < drives.size(); ++i) {
      if (on_same_drive(drives[i].directory, *linked)) return i;
    }
    drives.push_back({*linked, 0, free_bytes_at(*linked)});
    return drives.size() - 1;
  };

  const bool regains = job.options.reclaim && on_same_drive(job.source.get().name(), home);
  std::uint64_t regained = unfinished_bytes(job);
  std::uint64_t written = 0;
  for (const auto& [file, bytes] : job.sidecars) written += bytes.size();
  std::map<std::string_view, std::size_t> drive_of;
  auto next_shard = job.shards.begin();
  for (std::size_t index = 0; index < job.steps.size(); ++index) {
    const std::string_view file = place(job.steps[index], job.manifest)[0].file;
    if (!drive_of.contains(file)) drive_of[file] = find_drive(file);
    const std::size_t drive = drive_of[file];
    const std::uint64_t bytes = output_bytes(job.steps[index], job.manifest);
    if (drive == 0) written += bytes;
    if (index >= job.journal.steps_done) {
      std::uint64_t& needed = drives[drive].needed_bytes;
      needed = drive == 0 ? std::max(needed, written - std::min(written, regained)) : needed + bytes;
    }
    for (; next_shard != job.shards.end() && next_shard->last_step == index; ++next_shard) {
      if (regains && next_shard->present) regained += next_shard->shard->info.bytes;
    }
  }
  return drives;
}

}  // namespace

Space tightest_space(const Job& job) {
  const std::vector<Space> drives = measure_drives(job);
  const auto full = std::ranges::find_if(drives, [](const Space& at) { return at.needed_bytes > at.free_bytes; });
  return full == drives.end() ? drives[0] : *full;
}

void require_space(const Job& job) {
  const Space space = tightest_space(job);
  if (space.needed_bytes <= space.free_bytes) return;
  const bool could_reclaim =
      !job.options.reclaim && !checkpoint::is_hub_name(job.options.source) && job.needed_for_checking().empty();
  fail(ErrorCode::io, "{} needs {} but its drive has {} free; {}make room{}", space.directory.string(),
       format_size(space.needed_bytes), format_size(space.free_bytes),
       job.journal.replaces ? "the old container is kept until the new one is whole, so delete it yourself or " : "",
       could_reclaim ? ", or see --reclaim" : "");
}

}  // namespace waste::convert
