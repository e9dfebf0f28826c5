#include "io/reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <deque>

#include "io/memory.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/fake_disk.hpp"
#include "tests/helpers/files.hpp"
#include "tests/helpers/uring.hpp"

namespace waste::io {
namespace {

using Status = Read::Status;

struct NoiseFile {
  explicit NoiseFile(std::size_t size) : contents(size, '\0') {
    std::minstd_rand random(1);
    for (char& byte : contents) byte = static_cast<char>(random() >> 8);
    test::write_bytes(path, contents);
  }
  bool matches(std::uint64_t offset, std::span<const std::byte> bytes) const {
    return std::memcmp(contents.data() + offset, bytes.data(), bytes.size()) == 0;
  }

  test::TempDir directory;
  std::filesystem::path path = directory / "noise.bin";
  std::string contents;
};

/// Reads that a test can wait for.
class Reads final : ReadHandler {
 public:
  Read& submit(Reader& reader, const Source& source, std::uint64_t offset, std::size_t bytes) {
    Read& read = reads_.emplace_back();
    read.source = &source;
    read.offset = offset;
    read.buffer = buffers_.emplace_back(round_up(bytes, block_bytes)).bytes();
    read.needed_bytes = bytes;
    read.handler = this;
    reader.submit(read);
    return read;
  }
  const std::deque<Read>& wait() {
    std::unique_lock lock(mutex_);
    completed_.wait(lock, [&] { return count_ == reads_.size(); });
    return reads_;
  }

 private:
  void complete(Read&) noexcept override {
    const std::lock_guard lock(mutex_);
    ++count_;
    completed_.notify_all();
  }

  std::deque<Read> reads_;
  std::deque<Memory> buffers_;
  std::mutex mutex_;
  std::condition_variable completed_;
  std::size_t count_ = 0;
};

void check_bytes_up_to_an_unaligned_end(Reader& reader, File::Access access) {
  const NoiseFile noise(40 * block_bytes + 123);
  const File file(noise.path, access);
  Reads reads;
  for (std::uint64_t offset = 0; offset < file.size(); offset += block_bytes) {
    reads.submit(reader, file, offset, std::min<std::size_t>(3 * block_bytes, file.size() - offset));
  }
  for (const Read& read : reads.wait()) {
    REQUIRE(read.status == Status::ok);
    REQUIRE(noise.matches(read.offset, read.buffer.first(read.needed_bytes)));
  }
}

void check_a_file_that_shrank(Reader& reader, File::Access access) {
  const NoiseFile noise(8 * block_bytes);
  const File file(noise.path, access);
  std::filesystem::resize_file(noise.path, block_bytes + 100);
  Reads reads;
  reads.submit(reader, file, 0, 2 * block_bytes);
  reads.submit(reader, file, 4 * block_bytes, block_bytes);
  for (const Read& read : reads.wait()) CHECK(read.status == Status::truncated);
}

/// Fails with an errno value some number of times, and then succeeds.
struct FailingSource final : Source {
  FailingSource(int number, int times) : error_number(number), failures(times) {}
  std::string name() const override { return "failing.bin"; }
  std::uint64_t size() const override { return block_bytes; }
  std::int64_t read_some(std::uint64_t, std::span<std::byte> buffer) const noexcept override {
    return failures-- > 0 ? -error_number : static_cast<std::int64_t>(buffer.size());
  }
  int error_number;
  mutable int failures;
};

void check_the_errno_of_a_failure(Reader& reader) {
  const FailingSource closed(EBADF, 1);
  Reads reads;
  const Read& read = reads.submit(reader, closed, 0, block_bytes);
  reads.wait();
  CHECK(read.status == Status::failed);
  CHECK_THAT(closed.read_error(read.error_number, 0).what(), mentions("cannot read failing.bin: Bad file descriptor"));
}

void check_cancelled_reads_complete(Reader& reader) {
  const NoiseFile noise(block_bytes);
  const File file(noise.path);
  Reads reads;
  for (int i = 0; i < 50; ++i) reader.cancel(reads.submit(reader, file, 0, block_bytes));
  for (const Read& read : reads.wait()) {
    REQUIRE((read.status == Status::cancelled || (read.status == Status::ok && noise.matches(0, read.buffer))));
  }
}

void check_reader(Reader& reader) {
  CAPTURE(reader.name());
  for (const File::Access access : {File::Access::buffered, File::Access::direct}) {
    check_bytes_up_to_an_unaligned_end(reader, access);
    check_a_file_that_shrank(reader, access);
  }
  check_the_errno_of_a_failure(reader);
  check_cancelled_reads_complete(reader);
}

TEST_CASE("readers deliver a file's bytes, or say why not") {
  test::FakeDisk stuttering;
  stuttering.shorten(1000);
  stuttering.shuffle(1);
  check_reader(stuttering);
  check_reader(*make_thread_reader(3));
  check_reader(*limit_rate(make_thread_reader(2), std::uint64_t{1} << 32));
}

TEST_CASE("io_uring delivers a file's bytes, or says why not", "[uring]") {
  if (const auto reader = test::uring_or_skip(2)) check_reader(*reader);
}

TEST_CASE("EAGAIN is no failure of the read, unless it never ends") {
  const FailingSource busy(EAGAIN, 5);
  const auto reader = make_thread_reader(1);
  Reads reads;
  reads.submit(*reader, busy, 0, block_bytes);
  CHECK(reads.wait().front().status == Status::ok);

  Read endless;
  int attempts = 1;
  while (!endless.advance(-EAGAIN)) ++attempts;
  CHECK(attempts > 100);
  CHECK(endless.error_number == EAGAIN);
}

TEST_CASE("a rate limit is never exceeded, and passes cancellation on") {
  const NoiseFile noise(block_bytes);
  const File file(noise.path);
  const auto disk = std::make_shared<test::FakeDisk>();
  const auto limited = limit_rate(disk, 1000 * block_bytes);
  Reads reads;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < 10; ++i) reads.submit(*limited, file, 0, block_bytes);
  reads.wait();
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(10));

  disk->hold(test::FakeDisk::all());
  Read& ahead = reads.submit(*limited, file, 0, 20 * block_bytes);
  Read& behind = reads.submit(*limited, file, 0, block_bytes);
  REQUIRE(disk->await_reads(11));
  limited->cancel(behind);
  limited->cancel(ahead);
  reads.wait();
  CHECK(behind.status == Status::cancelled);
  CHECK(ahead.status == Status::cancelled);
}

TEST_CASE("read takes any offset, length and address") {
  const NoiseFile noise((2 << 20) + 777);
  const File file(noise.path, GENERATE(File::Access::buffered, File::Access::direct));
  const Memory memory(file.size() + 1);
  for (const std::size_t offset : {0, 1, 4096, 5000}) {
    for (const std::size_t shift : {0, 1}) {
      const auto buffer = memory.bytes().subspan(shift, file.size() - offset);
      file.read(offset, buffer);
      CHECK(noise.matches(offset, buffer));
    }
  }
  CHECK_THROWS_WITH(file.read(0, memory.bytes()), mentions("noise.bin ends before byte"));
}

TEST_CASE("what is not a regular file is refused by name") {
  const test::TempDir directory;
  CHECK_THROWS_WITH(File(directory / "absent.bin"), mentions("absent.bin: No such file"));
  CHECK_THROWS_WITH(File(directory.path()), mentions("is not a regular file"));
#ifndef _WIN32
  REQUIRE(mkfifo((directory / "pipe").c_str(), 0600) == 0);
  CHECK_THROWS_WITH(File(directory / "pipe"), mentions("pipe is not a regular file"));
#endif
}

#ifdef _WIN32
TEST_CASE("the completion port delivers a file's bytes, or says why not") { check_reader(*make_system_reader(2)); }

TEST_CASE("an unbuffered read that is not aligned fails, as Windows has it") {
  const NoiseFile noise(4 * block_bytes);
  const File file(noise.path, File::Access::direct);
  REQUIRE(file.direct());
  const Memory memory(2 * block_bytes);
  CHECK(file.read_some(0, memory.bytes()) == 2 * block_bytes);
  CHECK(file.read_some(1, memory.bytes()) == -EINVAL);
  CHECK(file.read_some(0, memory.bytes().first(100)) == -EINVAL);
  CHECK(file.read_some(0, memory.bytes().subspan(1, block_bytes)) == -EINVAL);

  const auto reader = make_system_reader(1);
  Reads reads;
  reads.submit(*reader, file, 1, block_bytes);
  CHECK(reads.wait().front().error_number == EINVAL);
}
#endif

#ifdef __linux__
TEST_CASE("direct access falls back where the filesystem refuses it") {
  const File file("/proc/self/status", File::Access::direct);
  CHECK_FALSE(file.direct());
  std::array<char, 5> start{};
  file.read(0, std::as_writable_bytes(std::span(start)));
  CHECK(std::string_view(start.data(), start.size()) == "Name:");
}

TEST_CASE("direct access is had where the filesystem has it, as the other cases assume", "[direct]") {
  const NoiseFile noise(block_bytes);
  const File file(noise.path, File::Access::direct);
  if (!file.direct()) return test::skip("the temporary directory has no direct I/O; set TMPDIR to one on a disk");
  CHECK((fcntl(file.descriptor(), F_GETFL) & O_DIRECT) != 0);
}

TEST_CASE("a file in RAM is not passed off as read directly", "[tmpfs]") {
  std::string path = "/dev/shm/waste-test-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return test::skip("/dev/shm cannot be written");
  close(descriptor);
  test::write_bytes(path, std::string(block_bytes, 'x'));
  CHECK_FALSE(File(path, File::Access::direct).direct());
  std::filesystem::remove(path);
}
#endif

}  // namespace
}  // namespace waste::io
