// The command under the limits that a shell, a container or a filesystem sets.

#include <unistd.h>

#include "tests/cli/fixtures.hpp"
#include "tests/helpers/skip.hpp"

namespace waste::test {

TEST_CASE("a low soft limit on open files is raised, and a low hard one is named") {
  std::vector<std::string> run{"run", shared_model(), "--ids", "1,2", "-n", "1"};
  for (int mirror = 0; mirror < 32; ++mirror) run.insert(run.end(), {"--mirror", shared_model()});
  CHECK(waste_pipe(run, "", {.limits = {{RLIMIT_NOFILE, {24, 256}}}}).code == 0);
#ifndef WASTE_SANITIZED  // the sanitizers need descriptors of their own
  const Outcome refused = waste_pipe(run, "", {.limits = {{RLIMIT_NOFILE, {20, 24}}}});
  CHECK(refused.code == 1);
  CHECK_THAT(refused.err, mentions("the hard limit on open files is 24"));
#endif
}

TEST_CASE("threads that cannot be started are an error", "[address-space]") {
#if defined(__linux__) && !defined(WASTE_SANITIZED)
  constexpr rlim_t stack_bytes = 8 << 20;
  const Launch cramped{.limits = {{RLIMIT_STACK, {stack_bytes, stack_bytes}}, {RLIMIT_AS, {1 << 30, 1 << 30}}}};
  const Outcome refused =
      waste_pipe({"run", shared_model(), "--ids", "1", "--io", "threads", "--io-threads", "200"}, "", cramped);
  CHECK(refused.code == 1);
  CHECK_THAT(refused.err, mentions("cannot start a thread"));
#else
  skip("address space cannot be limited under a sanitizer, or on this system");
#endif
}

TEST_CASE("peak resident memory, as the kernel counts it, is within a budget at the floor", "[address-space]") {
#if defined(__linux__) && !defined(WASTE_SANITIZED)
  const auto floor = json_of({"plan", shared_model(), "--ctx", "512", "--snapshots", "on"})["floor_bytes"].get<long>();
  Process process({"chat", shared_model(), "--ctx", "512", "--budget", std::to_string(floor), "-n", "16"});
  process.send(std::string(400, 'x') + "\n/stats\n");
  process.await("prompt 4");
  const std::string status = read_bytes("/proc/" + std::to_string(process.pid()) + "/status");
  CHECK(std::stol(status.substr(status.find("VmHWM:") + 6)) * 1024 <= floor);
  CHECK(process.finish().code == 0);
#else
  skip("a sanitizer's own memory counts as resident, and only Linux tells another process's peak");
#endif
}

TEST_CASE("plan does not time RAM as the disk", "[tmpfs]") {
  if (access("/dev/shm", W_OK) != 0) return skip("/dev/shm cannot be written");
  CHECK(json_of({"plan", shared_model(), "--disk", "/dev/shm"})["estimate"].at("disk_bytes_per_s").is_null());
}

TEST_CASE("a trace says what it takes of a budget") {
  const TempDir directory;
  const Outcome traced = waste_pipe(
      {"run", shared_model(), "--ids", "1", "-n", "1", "--budget", "200M", "--trace", directory / "trace.json"});
  CHECK(traced.code == 0);
  CHECK_THAT(traced.err, mentions("--trace takes 16.0 MiB of the budget"));
}

}  // namespace waste::test
