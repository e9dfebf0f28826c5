#ifdef _WIN32

#include "io/system.hpp"

#include <algorithm>

#include "io/platform/windows/win32.hpp"
// After windows.h.
#include <psapi.h>

namespace waste::io {
namespace {

constexpr int cpus_in_group = 64;

PROCESS_MEMORY_COUNTERS own_memory() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return counters;
}

/// For each physical core, its logical processors within their group.
std::vector<KAFFINITY> core_masks() {
  using Record = SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX;
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &bytes);
  std::vector<Record> storage(bytes / sizeof(Record) + 1);
  std::vector<KAFFINITY> masks;
  if (GetLogicalProcessorInformationEx(RelationProcessorCore, storage.data(), &bytes) == FALSE) return masks;
  for (DWORD at = 0; at < bytes;) {
    const auto& record = *reinterpret_cast<const Record*>(reinterpret_cast<const std::byte*>(storage.data()) + at);
    masks.push_back(record.Processor.GroupMask[0].Mask);
    at += record.Size;
  }
  return masks;
}

}  // namespace

// Available memory includes the standby list, where cached files are.
MemoryStatus memory_status(const std::filesystem::path&) {
  MEMORYSTATUSEX memory{.dwLength = sizeof memory};
  if (GlobalMemoryStatusEx(&memory) == FALSE) return {};
  return {memory.ullTotalPhys, memory.ullTotalPhys, memory.ullAvailPhys};
}

// Windows says only whether memory is low.
std::optional<double> memory_pressure(const std::filesystem::path&) {
  const windows::Handle notice(CreateMemoryResourceNotification(LowMemoryResourceNotification));
  BOOL is_low = FALSE;
  if (!notice || QueryMemoryResourceNotification(notice.get(), &is_low) == FALSE) return std::nullopt;
  return is_low != FALSE ? 1 : 0;
}

std::optional<double> cpu_quota(const std::filesystem::path&) { return std::nullopt; }

// A mask covers one group of processors, so a machine with several has no single numbering.
std::vector<int> allowed_cpus() {
  GROUP_AFFINITY allowed{};
  if (GetActiveProcessorGroupCount() == 1) GetThreadGroupAffinity(GetCurrentThread(), &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < cpus_in_group; ++cpu) {
    if ((allowed.Mask >> cpu & 1) != 0) cpus.push_back(cpu);
  }
  return cpus;
}

std::size_t usable_cores(const std::vector<int>& cpus, const std::filesystem::path&) {
  const auto is_usable = [&](KAFFINITY core) {
    return cpus.empty() || std::ranges::any_of(cpus, [&](int cpu) {
             return cpu >= 0 && cpu < cpus_in_group && (core >> cpu & 1) != 0;
           });
  };
  return std::max<std::size_t>(std::ranges::count_if(core_masks(), is_usable), 1);
}

std::uint64_t current_rss_bytes() { return own_memory().WorkingSetSize; }

std::uint64_t peak_rss_bytes() { return own_memory().PeakWorkingSetSize; }

ThreadPin::ThreadPin(int cpu) {
  if (cpu < 0 || cpu >= cpus_in_group) return;
  previous_mask_[0] = SetThreadAffinityMask(GetCurrentThread(), DWORD_PTR{1} << cpu);
  pinned_ = previous_mask_[0] != 0;
}

ThreadPin::~ThreadPin() {
  if (pinned_) SetThreadAffinityMask(GetCurrentThread(), previous_mask_[0]);
}

void favour_wakeups() { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST); }

void bound_allocator_slack() {}

// Windows 11 otherwise moves a program whose window is not in front to the efficiency cores, at their lowest speed.
void lift_process_limits() {
  struct {
    ULONG version = 1;
    ULONG controlled = 1;  // PROCESS_POWER_THROTTLING_EXECUTION_SPEED
    ULONG throttled = 0;
  } state;  // PROCESS_POWER_THROTTLING_STATE, which MinGW's headers lack
  SetProcessInformation(GetCurrentProcess(), ProcessPowerThrottling, &state, sizeof state);
}

// Only a handle that may write can flush.
bool make_durable(int descriptor) {
  HANDLE file = windows::handle_of(descriptor);
  if (FlushFileBuffers(file) != FALSE) return true;
  if (GetLastError() != ERROR_ACCESS_DENIED) return windows::with_errno(FALSE);
  const windows::Handle writable = windows::own(ReOpenFile(file, GENERIC_WRITE, windows::share_all, 0));
  return windows::with_errno(writable ? FlushFileBuffers(writable.get()) : FALSE);
}

void advise_huge_pages(void*, std::size_t, bool) {}

void populate_pages(void*, std::size_t) {}

}  // namespace waste::io

#endif
