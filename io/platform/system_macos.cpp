#ifdef __APPLE__

#include <fcntl.h>
#include <mach/mach.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include <algorithm>

#include "io/system.hpp"

namespace waste::io {
namespace {

/// 0 if unknown. Values of 32 bits fill the low half, every Mac being little-endian.
std::uint64_t system_value(const char* name) {
  std::uint64_t value = 0;
  std::size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

mach_task_basic_info_data_t own_task() {
  mach_task_basic_info_data_t info{};
  mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
  task_info(mach_task_self(), MACH_TASK_BASIC_INFO, reinterpret_cast<task_info_t>(&info), &count);
  return info;
}

}  // namespace

MemoryStatus memory_status(const std::filesystem::path&) {
  const std::uint64_t physical = system_value("hw.memsize");
  MemoryStatus status{physical, physical, physical};
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  const mach_port_t host = mach_host_self();
  if (host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) == KERN_SUCCESS) {
    const std::uint64_t spare = std::uint64_t{pages.free_count} + pages.purgeable_count + pages.external_page_count;
    status.available_bytes = std::min<std::uint64_t>(physical, spare * vm_kernel_page_size);
  }
  mach_port_deallocate(mach_task_self(), host);
  return status;
}

std::optional<double> memory_pressure(const std::filesystem::path&) { return std::nullopt; }

std::optional<double> cpu_quota(const std::filesystem::path&) { return std::nullopt; }

std::vector<int> allowed_cpus() { return {}; }

std::size_t usable_cores(const std::vector<int>&, const std::filesystem::path&) {
  const std::uint64_t performance = system_value("hw.perflevel0.physicalcpu");
  return std::max<std::uint64_t>(performance > 0 ? performance : system_value("hw.physicalcpu"), 1);
}

std::uint64_t current_rss_bytes() { return own_task().resident_size; }

std::uint64_t peak_rss_bytes() { return own_task().resident_size_max; }

ThreadPin::ThreadPin(int) {}

ThreadPin::~ThreadPin() = default;

void favour_wakeups() { pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0); }

bool set_direct_io(int descriptor, bool on) { return fcntl(descriptor, F_NOCACHE, on ? 1 : 0) != -1; }

// The hard limit is usually "unlimited", which the soft one may not be.
void raise_open_file_limit() {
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
