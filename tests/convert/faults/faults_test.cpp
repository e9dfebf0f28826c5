// The linker sends every call of ours that changes a file through the wrappers here. Every conversion uses one thread,
// so that oneTBB starts none and the process can fork.

#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <functional>
#include <map>

#include "container/audit.hpp"
#include "tests/convert/conversion.hpp"
#include "tests/helpers/catch.hpp"
#include "waste/error.hpp"

namespace {

enum class Fault { disk_full, kill };

std::atomic<Fault> planned_fault;
std::atomic<long> calls_before_fault = -1;
std::atomic<bool> filesystem_has_links = true;
std::atomic<bool> drive_is_full = false;

/// Whether this call is the one that fails. `in_part` does what part of it takes effect all the same.
bool strikes(const std::function<void()>& in_part = [] {}) {
  if (calls_before_fault-- != 0) return false;
  in_part();
  if (planned_fault == Fault::kill) std::raise(SIGKILL);
  errno = ENOSPC;
  return true;
}

bool refuses_links() {
  errno = EPERM;
  return !filesystem_has_links;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
extern "C" {
decltype(write) __real_write;
decltype(pwrite) __real_pwrite;
decltype(fsync) __real_fsync;
decltype(rename) __real_rename;
decltype(unlink) __real_unlink;
decltype(link) __real_link;
decltype(symlink) __real_symlink;
decltype(rmdir) __real_rmdir;
int __real_statvfs(const char*, struct statvfs*);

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
int __wrap_link(const char* from, const char* to) { return refuses_links() || strikes() ? -1 : __real_link(from, to); }
int __wrap_symlink(const char* target, const char* path) {
  return refuses_links() || strikes() ? -1 : __real_symlink(target, path);
}
int __wrap_rmdir(const char* path) { return strikes() ? -1 : __real_rmdir(path); }
int __wrap_statvfs(const char* path, struct statvfs* drive) {
  const int result = __real_statvfs(path, drive);
  if (drive_is_full) drive->f_bavail = 1;
  return result;
}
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
  fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
}

using Files = std::map<std::string, std::string>;

/// What a reader finds in the directory, through whatever links.
Files visible_files(const fs::path& directory) {
  Files files;
  for (const auto& entry : fs::directory_iterator(directory)) {
    if (fs::is_regular_file(entry.path())) files[entry.path().filename()] = test::read_bytes(entry.path());
  }
  return files;
}

/// Strikes each call in turn, from the state that the conversion's directories are in now, and then resumes.
/// Returns how many strikes left no container that opens.
std::size_t strike_every_call(test::Conversion& conversion, bool (*run_until)(const test::Conversion&, long)) {
  conversion.options.commit_interval = {};
  const test::TempDir start;
  copy_over(conversion.root.path(), start.path());
  const Files old = fs::exists(conversion.output) ? visible_files(conversion.output) : Files();
  conversion.run();
  const Files made = visible_files(conversion.output);
  const auto expected = test::snapshot(conversion.output);
  copy_over(start.path(), conversion.root.path());

  long call = 0;
  std::size_t resumed = 0;
  std::size_t unopenable = 0;
  for (; run_until(conversion, call); ++call) {
    CAPTURE(call);
    if (fs::exists(conversion.output / "manifest.json")) {
      REQUIRE(container::audit(container::Container(conversion.output)).damaged == 0);
      const Files found = visible_files(conversion.output);
      REQUIRE((found == old || found == made));
    } else {
      ++unopenable;
    }
    Options again = conversion.options;
    again.commit_interval = Options().commit_interval;
    resumed += convert(again).resumed ? 1 : 0;
    REQUIRE(test::snapshot(conversion.output) == expected);
    copy_over(start.path(), conversion.root.path());
  }
  CHECK(call > 50);
  CHECK(resumed > 20);
  return unopenable;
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

/// Makes a container with files that the next will lack, files of the user's, and a bank that is a link.
void prepare_to_replace(test::Conversion& conversion) {
  test::write_bytes(conversion.source / "generation_config.json", "{}");
  conversion.run();
  fs::rename(conversion.source / "generation_config.json", conversion.source / "special_tokens_map.json");
  test::write_bytes(conversion.output / "chat.json", R"({"user": ["a", "b"], "open": "c"})");
  fs::rename(conversion.output / "experts-L0.bin", conversion.root / "bank");
  fs::create_symlink("../bank", conversion.output / "experts-L0.bin");
  conversion.options.trunk_bits = 8;
  conversion.options.format = kernels::ExpertFormat::nibble(3);
  conversion.options.force = true;
}

TEST_CASE("killed or out of disk at any call, --force leaves the old container or the new, and then finishes") {
  test::Conversion conversion(one_layer());
  prepare_to_replace(conversion);
  conversion.options.reclaim = true;
  CHECK(strike_every_call(conversion, GENERATE(run_out_of_disk, run_and_be_killed)) == 0);
}

TEST_CASE("on a filesystem without links, --force that is killed at any call mixes no containers and then finishes") {
  test::Conversion conversion(one_layer());
  prepare_to_replace(conversion);
  filesystem_has_links = false;
  CHECK(strike_every_call(conversion, run_and_be_killed) > 0);
  filesystem_has_links = true;
}

TEST_CASE("with no room for both containers, --force says so and deletes nothing") {
  test::Conversion conversion(one_layer());
  prepare_to_replace(conversion);
  const auto before = test::snapshot(conversion.root.path());
  drive_is_full = true;
  CHECK_THROWS_WITH(conversion.run(), mentions("the old container is kept until the new one is whole"));
  const Forecast foretold = forecast(conversion.options);
  drive_is_full = false;
  CHECK(foretold.needed_bytes > foretold.free_bytes);
  CHECK(test::snapshot(conversion.root.path()) == before);
}

TEST_CASE("killed or out of disk at any call, a reclaiming conversion resumes to the same bytes") {
  test::Conversion conversion(one_layer());
  conversion.options.trunk_bits = 8;
  conversion.options.reclaim = true;
  strike_every_call(conversion, GENERATE(run_out_of_disk, run_and_be_killed));
}

}  // namespace
}  // namespace waste::convert
