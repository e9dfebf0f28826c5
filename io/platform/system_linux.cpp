#ifdef __linux__

#include <fcntl.h>
#include <linux/magic.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <locale>
#include <set>
#include <string>

#include "io/reader.hpp"
#include "io/system.hpp"

namespace waste::io {
namespace {

using Path = std::filesystem::path;

/// The number that follows the word `key` in a file of the kernel's, or with no key the file's first word.
template <class Number = std::uint64_t>
std::optional<Number> read_number(const Path& file, std::string_view key = {}) {
  std::ifstream in(file);
  in.imbue(std::locale::classic());
  for (std::string word; word != key && in >> word;) {
  }
  Number number{};
  return in >> number ? std::optional(number) : std::nullopt;
}

/// The process's cgroup and its ancestors, innermost first, in the v1 hierarchy of `controller` and in the v2 one.
/// Inside a container the inner directories may not exist, and the mount itself is the group.
std::vector<Path> cgroup_directories(const Path& root, const std::string& controller) {
  std::vector<Path> directories;
  std::ifstream in(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(in, id, ':') && std::getline(in, controllers, ':') && std::getline(in, group);) {
    Path mount = root / "sys/fs/cgroup";
    if (!controllers.empty()) {
      if (("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
      mount /= controller;
    }
    for (Path inner = Path(group).relative_path(); !inner.empty(); inner = inner.parent_path()) {
      directories.push_back(mount / inner);
    }
    directories.push_back(mount);
  }
  return directories;
}

struct CgroupMemoryFiles {
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};

constexpr CgroupMemoryFiles cgroup_memory_files[] = {
    {"memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory.high", "memory.current", "active_file", "inactive_file"},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"},
};

void apply_cgroup_limit(const Path& group, const CgroupMemoryFiles& files, MemoryStatus& status) {
  const auto limit = read_number(group / files.limit);
  if (!limit || *limit >= status.physical_bytes) return;
  // The page cache counts as usage, but gives way.
  const std::uint64_t cache = read_number(group / "memory.stat", files.active_cache).value_or(0) +
                              read_number(group / "memory.stat", files.inactive_cache).value_or(0);
  const std::uint64_t usage = read_number(group / files.usage).value_or(0);
  const std::uint64_t held = usage - std::min(usage, cache);
  status.usable_bytes = std::min(status.usable_bytes, *limit);
  status.available_bytes = std::min(status.available_bytes, *limit - std::min(*limit, held));
}

std::optional<double> read_pressure(const Path& file) {
  std::ifstream in(file);
  in.imbue(std::locale::classic());
  std::string label;
  double percent = 0;
  if (std::getline(in, label, '=') && label == "some avg10" && in >> percent) return percent / 100;
  return std::nullopt;
}

std::optional<double> read_quota(const Path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    quota = read_number<double>(group / "cpu.cfs_quota_us").value_or(0);
    period = read_number<double>(group / "cpu.cfs_period_us").value_or(0);
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

/// ZFS's cache gives way down to its minimum, but the kernel counts all of it as used.
std::uint64_t reclaimable_zfs_cache(const Path& root) {
  const auto figure = [&](std::string_view name) {
    std::ifstream in(root / "proc/spl/kstat/zfs/arcstats");
    in.imbue(std::locale::classic());
    for (std::string word; word != name && in >> word;) {
    }
    int type = 0;
    std::uint64_t bytes = 0;
    in >> type >> bytes;
    return bytes;
  };
  const std::uint64_t size = figure("size");
  return size == 0 ? 0 : size - std::min(size, figure("c_min"));
}

bool caches_direct_reads(int descriptor) {
  constexpr std::uint32_t zfs_magic = 0x2fc12fc1;
  struct statfs filesystem = {};
  if (fstatfs(descriptor, &filesystem) != 0) return false;
  const auto type = static_cast<std::uint32_t>(filesystem.f_type);
  // The parameter came with direct I/O, in OpenZFS 2.3.
  if (type == zfs_magic) return read_number("/sys/module/zfs/parameters/zfs_dio_enabled").value_or(0) == 0;
  return type == TMPFS_MAGIC || type == RAMFS_MAGIC;
}

}  // namespace

std::unique_ptr<Reader> make_system_reader(std::size_t depth) { return make_uring_reader(depth); }

MemoryStatus memory_status(const std::filesystem::path& root) {
  const Path meminfo = root / "proc/meminfo";
  const auto total_kib = read_number(meminfo, "MemTotal:").value_or(0);
  MemoryStatus status{total_kib << 10, total_kib << 10,
                      read_number(meminfo, "MemAvailable:").value_or(total_kib) << 10};
  status.available_bytes = std::min(status.physical_bytes, status.available_bytes + reclaimable_zfs_cache(root));
  for (const Path& group : cgroup_directories(root, "memory")) {
    for (const auto& files : cgroup_memory_files) apply_cgroup_limit(group, files, status);
  }
  return status;
}

std::optional<double> memory_pressure(const std::filesystem::path& root) {
  for (const Path& group : cgroup_directories(root, "memory")) {
    if (const auto pressure = read_pressure(group / "memory.pressure")) return pressure;
  }
  return read_pressure(root / "proc/pressure/memory");
}

std::optional<double> cpu_quota(const std::filesystem::path& root) {
  std::optional<double> tightest;
  for (const Path& group : cgroup_directories(root, "cpu")) {
    const auto quota = read_quota(group);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
  }
  return tightest;
}

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

std::size_t usable_cores(const std::vector<int>& cpus, const std::filesystem::path& root) {
  std::set<int> cores;  // each by its first logical processor
  for (const int cpu : cpus) {
    const Path topology = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu)) / "topology";
    cores.insert(read_number<int>(topology / "thread_siblings_list").value_or(cpu));
  }
  auto count = cpus.empty() ? static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_ONLN)) : cores.size();
  // Rounded down: a thread that is throttled holds up all the others.
  if (const auto quota = cpu_quota(root)) count = std::min(count, static_cast<std::size_t>(*quota));
  return std::max<std::size_t>(count, 1);
}

std::uint64_t current_rss_bytes() { return read_number("/proc/self/status", "VmRSS:").value_or(0) << 10; }

// Not getrusage(), whose peak survives exec and so may be the parent's.
std::uint64_t peak_rss_bytes() { return read_number("/proc/self/status", "VmHWM:").value_or(0) << 10; }

ThreadPin::ThreadPin(int cpu) {
  if (cpu < 0 || cpu >= CPU_SETSIZE) return;
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(cpu, &mask);
  pinned_ = sched_getaffinity(0, sizeof previous_mask_, reinterpret_cast<cpu_set_t*>(previous_mask_)) == 0 &&
            sched_setaffinity(0, sizeof mask, &mask) == 0;
}

ThreadPin::~ThreadPin() {
  if (pinned_) sched_setaffinity(0, sizeof previous_mask_, reinterpret_cast<cpu_set_t*>(previous_mask_));
}

// Since Linux 6.12 a thread with a shorter time slice preempts on waking. Older kernels ignore the request.
void favour_wakeups() {
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t slice_ns, deadline, period;
  } attributes{};  // sched_attr, which most C libraries do not declare
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER) return;
  attributes.slice_ns = 300'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool set_direct_io(int descriptor, bool on) {
  return !(on && caches_direct_reads(descriptor)) && fcntl(descriptor, F_SETFL, on ? O_DIRECT : 0) == 0;
}

void lift_process_limits() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// glibc otherwise learns from the first large request to keep blocks of that size, and has up to eight arenas a
// core, each of which keeps the most that its threads ever held.
void bound_allocator_slack() {
#ifdef M_MMAP_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_ARENA_MAX, 1);
#endif
}

bool make_durable(int descriptor) { return fsync(descriptor) == 0; }

void advise_huge_pages(void* start, std::size_t bytes, bool huge) {
  madvise(start, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void populate_pages(void* start, std::size_t bytes) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, of Linux 5.14, which older headers lack
  madvise(start, bytes, populate_write);
}

}  // namespace waste::io

#endif
