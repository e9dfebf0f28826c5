#include "io/system.hpp"

#include <limits>
#include <new>

#include "io/memory.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::io {
namespace {

TEST_CASE("memory is resident only between its first touch and its release") {
  constexpr std::size_t size = 16 << 20;
  const std::uint64_t before = current_rss_bytes();
  Memory memory(size, GENERATE(Memory::Pages::normal, Memory::Pages::huge));
  CHECK(current_rss_bytes() < before + size / 2);
  for (std::size_t at = 0; at < size; at += 4096) memory.data()[at] = std::byte{1};
  const std::uint64_t touched = current_rss_bytes();
  CHECK(touched > before + size / 2);
  CHECK(peak_rss_bytes() > before + size / 2);

  memory.release(1, size);
  CHECK(current_rss_bytes() < touched - size / 2);
  CHECK(memory.data()[0] == std::byte{1});
  CHECK(memory.data()[size / 2] == std::byte{0});
}

TEST_CASE("memory that cannot be had is std::bad_alloc") {
  CHECK_THROWS_AS(Memory(std::size_t{1} << 62), std::bad_alloc);
  CHECK_THROWS_AS(Memory(std::numeric_limits<std::size_t>::max(), Memory::Pages::huge), std::bad_alloc);
}

TEST_CASE("this machine has memory and a core") {
  const MemoryStatus status = memory_status();
  CHECK(status.available_bytes > 0);
  CHECK(status.available_bytes <= status.usable_bytes);
  CHECK(status.usable_bytes <= status.physical_bytes);
  CHECK(usable_cores() >= 1);
}

#ifdef __linux__

struct FakeRoot {
  FakeRoot() { write("proc/meminfo", "MemTotal:  16384 kB\nMemFree: 1 kB\nMemAvailable:   8192 kB\n"); }
  void write(const std::string& name, std::string_view text) const {
    std::filesystem::create_directories((directory / name).parent_path());
    test::write_bytes(directory / name, text);
  }
  const std::filesystem::path& path() const { return directory.path(); }

  test::TempDir directory;
};

TEST_CASE("without cgroups the machine's figures stand") {
  const FakeRoot root;
  CHECK(memory_status(root.path()).usable_bytes == 16 << 20);
  CHECK(memory_status(root.path()).available_bytes == 8 << 20);
  CHECK_FALSE(cpu_quota(root.path()));
  CHECK_FALSE(memory_pressure(root.path()));
  root.write("proc/pressure/memory", "some avg10=12.50 avg60=1.00 avg300=0.00 total=9\nfull avg10=1.00\n");
  CHECK(memory_pressure(root.path()) == 0.125);
}

TEST_CASE("ZFS's cache counts as available down to its minimum") {
  const FakeRoot root;
  root.write("proc/spl/kstat/zfs/arcstats",
             "9 1 0x01 147 39984 1 2\nname type data\nc_min 4 1048576\nsize 4 5242880\ndata_size 4 7\n");
  CHECK(memory_status(root.path()).available_bytes == 12 << 20);
}

TEST_CASE("the tightest cgroup v2 ancestor decides, and its page cache counts as available") {
  const FakeRoot root;
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/outer/inner/memory.pressure", "some avg10=50.00 avg60=0.00 avg300=0.00 total=1\n");
  root.write("sys/fs/cgroup/outer/memory.max", "4000000\n");
  root.write("sys/fs/cgroup/outer/memory.current", "3000000\n");
  root.write("sys/fs/cgroup/outer/memory.stat", "anon 5\ninactive_file 400000\nactive_file 100000\n");
  root.write("sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
  const MemoryStatus status = memory_status(root.path());
  CHECK(status.physical_bytes == 16 << 20);
  CHECK(status.usable_bytes == 4000000);
  CHECK(status.available_bytes == 1500000);
  CHECK(memory_pressure(root.path()) == 0.5);
  CHECK(cpu_quota(root.path()) == 2.5);
  CHECK(usable_cores({0, 1, 2, 3}, root.path()) == 2);

  root.write("sys/fs/cgroup/outer/memory.high", "2000000\n");
  CHECK(memory_status(root.path()).available_bytes == 0);
}

TEST_CASE("cgroup v1 limits are found in a container that sees only its own group") {
  const FakeRoot root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  CHECK(memory_status(root.path()).usable_bytes == 16 << 20);
  CHECK_FALSE(cpu_quota(root.path()));

  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "900000\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 400000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  CHECK(memory_status(root.path()).usable_bytes == 2000000);
  CHECK(memory_status(root.path()).available_bytes == 1500000);
  CHECK(cpu_quota(root.path()) == 0.5);
  CHECK(usable_cores({0, 1}, root.path()) == 1);
}

TEST_CASE("hardware threads of one core count once") {
  const FakeRoot root;
  for (int cpu = 0; cpu < 4; ++cpu) {
    root.write("sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/thread_siblings_list",
               cpu % 2 == 0 ? "0,2\n" : "1,3\n");
  }
  CHECK(usable_cores({0, 1, 2, 3}, root.path()) == 2);
  CHECK(usable_cores({1, 3}, root.path()) == 1);
}

TEST_CASE("a pinned thread gets its affinity back") {
  const std::vector<int> before = allowed_cpus();
  {
    const ThreadPin pin(before.back());
    CHECK(allowed_cpus() == std::vector{before.back()});
  }
  CHECK(allowed_cpus() == before);
}

#endif

}  // namespace
}  // namespace waste::io
