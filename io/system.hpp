#pragma once
// What the operating system says of the machine and the process.
// On Linux, `root` is where /proc and /sys are found.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace waste::io {

struct MemoryStatus {
  std::uint64_t physical_bytes = 0;   ///< 0 if unknown
  std::uint64_t usable_bytes = 0;     ///< the same, or the tightest cgroup limit if that is lower
  std::uint64_t available_bytes = 0;  ///< what can be taken now without paging, in the machine and in each cgroup
};

MemoryStatus memory_status(const std::filesystem::path& root = "/");

/// The share of the last ten seconds, 0 to 1, in which some task of this cgroup, or else of the machine, stalled for
/// memory. Empty where the system does not tell.
std::optional<double> memory_pressure(const std::filesystem::path& root = "/");

/// The tightest cgroup quota, in cores.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

/// The logical processors that the calling thread may run on. Empty where there is no such notion.
std::vector<int> allowed_cpus();

/// The physical cores among `cpus` that the quota allows; on macOS, all but the efficiency cores. At least 1.
std::size_t usable_cores(const std::vector<int>& cpus = allowed_cpus(), const std::filesystem::path& root = "/");

std::uint64_t current_rss_bytes();
std::uint64_t peak_rss_bytes();

/// Keeps the calling thread on one processor until destroyed. Does nothing where that is refused, as on macOS.
class ThreadPin {
 public:
  explicit ThreadPin(int cpu);
  ThreadPin(const ThreadPin&) = delete;
  ThreadPin& operator=(const ThreadPin&) = delete;
  ~ThreadPin();

 private:
  [[maybe_unused]] std::uint64_t previous_mask_[16] = {};
  [[maybe_unused]] bool pinned_ = false;
};

/// Asks that the calling thread, which mostly sleeps, run promptly when woken although every core is computing.
void favour_wakeups();

/// Has the allocator give blocks of a MiB or more back to the system when they are freed, and reuse smaller ones on any
/// thread. For a whole process, before it starts threads.
void bound_allocator_slack();

/// Makes reads of an open file bypass the page cache, or stops that. False if refused, or if the filesystem would
/// agree and still serve them from memory. Not on Windows: see switch_direct_io().
bool set_direct_io(int descriptor, bool on);

/// Raises the soft limit on open files as far as it goes, or on Windows declines throttling. For a whole process.
void lift_process_limits();

/// Returns once an open file or directory would survive a power cut. False, with errno set, on failure.
bool make_durable(int descriptor);

/// Asks for or against huge pages in a mapping, where the system has the notion.
void advise_huge_pages(void* start, std::size_t bytes, bool huge);

/// Makes writable pages of a mapping resident without touching their contents. Does nothing where the system cannot.
void populate_pages(void* start, std::size_t bytes);

}  // namespace waste::io
