#ifdef __APPLE__

#include <fcntl.h>
#include <mach/mach.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>

#include "io/platform/macos_figures.hpp"
#include "io/reader.hpp"
#include "io/system.hpp"

namespace waste::io {
namespace {

/// 0 if unknown. Values of 32 bits fill the low half, every Mac being little-endian.
std::uint64_t system_value(const std::string& name) {
  std::uint64_t value = 0;
  std::size_t size = sizeof value;
  return sysctlbyname(name.c_str(), &value, &size, nullptr, 0) == 0 ? value : 0;
}

/// Empty if unknown.
std::string system_text(const std::string& name) {
  std::array<char, 64> text{};
  std::size_t size = text.size() - 1;
  return sysctlbyname(name.c_str(), text.data(), &size, nullptr, 0) == 0 ? text.data() : "";
}

task_vm_info_data_t own_memory() {
  task_vm_info_data_t info{};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count);
  return info;
}

macos::Pressure pressure_level() {
  return static_cast<macos::Pressure>(system_value("kern.memorystatus_vm_pressure_level"));
}

/// Writes out those of a file's cached pages that have changed, and drops them all.
void drop_cached_pages(int descriptor) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return;
  constexpr off_t window_bytes = off_t{1} << 30;
  for (off_t offset = 0; offset < status.st_size; offset += window_bytes) {
    const auto bytes = static_cast<std::size_t>(std::min(window_bytes, status.st_size - offset));
    void* window = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, offset);
    if (window == MAP_FAILED) return;
    msync(window, bytes, MS_SYNC | MS_INVALIDATE);
    munmap(window, bytes);
  }
}

}  // namespace

std::unique_ptr<Reader> make_system_reader(std::size_t) { return nullptr; }

MemoryStatus memory_status(const std::filesystem::path&) {
  const std::uint64_t physical = system_value("hw.memsize");
  MemoryStatus status{physical, physical, physical};
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  const mach_port_t host = mach_host_self();
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) == KERN_SUCCESS) {
    const std::uint64_t page_bytes = vm_kernel_page_size;
    const macos::MemoryFigures figures{.free_bytes = pages.free_count * page_bytes,
                                       .file_bytes = pages.external_page_count * page_bytes,
                                       .speculative_bytes = pages.speculative_count * page_bytes,
                                       .purgeable_bytes = pages.purgeable_count * page_bytes,
                                       .own_compressed_bytes = own_memory().compressed,
                                       .pressure = pressure_level()};
    status.available_bytes = std::min(physical, macos::available_bytes(figures));
  }
  mach_port_deallocate(mach_task_self(), host);
  return status;
}

std::optional<double> memory_pressure(const std::filesystem::path&) { return macos::stalled_share(pressure_level()); }

std::optional<double> cpu_quota(const std::filesystem::path&) { return std::nullopt; }

std::vector<int> allowed_cpus() { return {}; }

std::size_t usable_cores(const std::vector<int>&, const std::filesystem::path&) {
  std::vector<macos::CoreKind> kinds(system_value("hw.nperflevels"));
  for (std::size_t level = 0; level < kinds.size(); ++level) {
    const std::string prefix = "hw.perflevel" + std::to_string(level);
    kinds[level] = {system_text(prefix + ".name"), system_value(prefix + ".physicalcpu")};
  }
  const std::size_t fast = macos::fast_cores(kinds);
  return std::max<std::size_t>(fast > 0 ? fast : system_value("hw.physicalcpu"), 1);
}

// The footprint is what Activity Monitor shows. Unlike the resident size, it does not fall when pages are compressed.
std::uint64_t current_rss_bytes() { return own_memory().phys_footprint; }

std::uint64_t peak_rss_bytes() { return static_cast<std::uint64_t>(own_memory().ledger_phys_footprint_peak); }

ThreadPin::ThreadPin(int) {}

ThreadPin::~ThreadPin() = default;

void favour_wakeups() { pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0); }

// This stops reading ahead too. A read aligned to the drive's blocks, which are smaller than a page, is not copied.
// Pages that are cached already would still be served, so a new file would be checked and timed without the drive.
bool set_direct_io(int descriptor, bool on) {
  if (fcntl(descriptor, F_NOCACHE, on ? 1 : 0) == -1) return false;
  if (on) drop_cached_pages(descriptor);
  return true;
}

// The hard limit is usually "unlimited", which the soft one may not be.
void lift_process_limits() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, system_value("kern.maxfilesperproc")));
  setrlimit(RLIMIT_NOFILE, &limit);
}

void bound_allocator_slack() {}

// fsync() alone stops at the drive's own cache here, but some filesystems have nothing stronger.
bool make_durable(int descriptor) { return fcntl(descriptor, F_FULLFSYNC) != -1 || fsync(descriptor) == 0; }

void advise_huge_pages(void*, std::size_t, bool) {}

void populate_pages(void*, std::size_t) {}

}  // namespace waste::io

#endif
