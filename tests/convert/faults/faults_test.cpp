// The linker sends every call of ours that changes a file through the wrappers here. Every conversion uses one thread,
// so that oneTBB starts none and the process can fork.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <functional>

#include "container/audit.hpp"
#include "tests/convert/conversion.hpp"
#include "tests/helpers/catch.hpp"
#include "waste/error.hpp"

namespace {

enum class Fault { disk_full, kill };

std::atomic<Fault> planned_fault;
std::atomic<long> calls_before_fault = -1;

/// Whether this call is the one that fails. `in_part` does what part of it takes effect all the same.
bool strikes(const std::function<void()>& in_part = [] {}) {
  if (calls_before_fault-- != 0) return false;
  in_part();
  if (planned_fault == Fault::kill) std::raise(SIGKILL);
  errno = ENOSPC;
  return true;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
extern "C" {
decltype(write) __real_write;
decltype(pwrite) __real_pwrite;
decltype(fsync) __real_fsync;
decltype(rename) __real_rename;
decltype(unlink) __real_unlink;

ssize_t __wrap_write(int file, const void* data, size_t size) {
  return strikes([&] { __real_write(file, data, size / 2); }) ? -1 : __real_write(file, data, size);
}
ssize_t __wrap_pwrite(int file, const void* data, size_t size, off_t at) {
  return strikes([&] { __real_pwrite(file, data, size / 2, at); }) ? -1 : __real_pwrite(file, data, size, at);
}
// Nothing here loses power, so a real sync would only take time.
int __wrap_fsync(int /*file*/) { return strikes() ? -1 : 0; }
int __wrap_rename(const char* from, const char* to) { return strikes() ? -1 : __real_rename(from, to); }
int __wrap_unlink(const char* path) { return strikes() ? -1 : __real_unlink(path); }
}
// NOLINTEND(bugprone-reserved-identifier)

namespace waste::convert {
namespace {

namespace fs = std::filesystem;

/// Whether the conversion reached the faulty call.
bool run_out_of_disk(const test::Conversion& conversion, long call) {
  planned_fault = Fault::disk_full;
  calls_before_fault = call;
  std::string error;
  try {
    conversion.run();
  } catch (const Error& thrown) {
    error = thrown.what();
  }
  if (calls_before_fault.exchange(-1) >= 0) return false;
  CHECK_THAT(error, mentions("No space left on device") && mentions(conversion.root.path().string()));
  return true;
}

bool run_and_be_killed(const test::Conversion& conversion, long call) {
  const pid_t child = ::fork();
  if (child == 0) {
    planned_fault = Fault::kill;
    calls_before_fault = call;
    try {
      conversion.run();
    } catch (const Error&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  REQUIRE((status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)));
  return status != 0;
}

void copy_over(const fs::path& from, const fs::path& to) {
  fs::remove_all(to);
  fs::copy(from, to, fs::copy_options::recursive);
}

/// Strikes each call in turn, from the state that the conversion's directories are in now, and then resumes.
void strike_every_call(test::Conversion& conversion, bool (*run_until)(const test::Conversion&, long)) {
  conversion.options.commit_interval = {};
  const auto expected = conversion.expected();
  const test::TempDir start;
  copy_over(conversion.root.path(), start.path());

  long call = 0;
  std::size_t resumed = 0;
  for (; run_until(conversion, call); ++call) {
    CAPTURE(call);
    if (fs::exists(conversion.output / "manifest.json")) {
      REQUIRE(container::audit(container::Container(conversion.output)).damaged == 0);
    }
    Options again = conversion.options;
    again.commit_interval = Options().commit_interval;
    resumed += convert(again).resumed ? 1 : 0;
    REQUIRE(test::snapshot(conversion.output) == expected);
    copy_over(start.path(), conversion.root.path());
  }
  CHECK(call > 50);
  CHECK(resumed > 20);
}

/// One layer in three shards, the first of which is finished with before the experts begin.
test::FakeCheckpoint one_layer() {
  test::FakeCheckpoint fake = test::small_granite();
  std::string& config = fake.files["config.json"];
  const std::string key = "\"num_hidden_layers\":";
  config[config.find(key) + key.size()] = '1';
  std::erase_if(fake.tensors, [](const auto& tensor) { return tensor.first.starts_with("model.layers.1."); });
  for (auto& [name, tensor] : fake.tensors) {
    tensor.shard = name.ends_with("_linear.weight") ? name + ".safetensors" : "trunk.safetensors";
  }
  return fake;
}

TEST_CASE("killed or out of disk at any call, a conversion that replaces a container resumes to the same bytes") {
  test::Conversion conversion(one_layer());
  conversion.options.trunk_bits = 3;
  conversion.run();
  conversion.options.trunk_bits = 8;
  conversion.options.force = true;
  strike_every_call(conversion, GENERATE(run_out_of_disk, run_and_be_killed));
}

TEST_CASE("killed or out of disk at any call, a reclaiming conversion resumes to the same bytes") {
  test::Conversion conversion(one_layer());
  conversion.options.trunk_bits = 8;
  conversion.options.reclaim = true;
  strike_every_call(conversion, GENERATE(run_out_of_disk, run_and_be_killed));
}

}  // namespace
}  // namespace waste::convert
