#include "io/reader.hpp"

#include <sys/stat.h>

#include <array>
#include <deque>

#include "io/memory.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/fake_disk.hpp"
#include "tests/helpers/files.hpp"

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

std::vector<std::shared_ptr<Reader>> every_reader() {
  const auto stuttering = std::make_shared<test::FakeDisk>();
  stuttering->shorten(1000);
  stuttering->shuffle(1);
  std::vector<std::shared_ptr<Reader>> readers{make_thread_reader(3), stuttering,
                                               limit_rate(make_thread_reader(2), std::uint64_t{1} << 32)};
  try {
    readers.push_back(make_uring_reader(2));
  } catch (const Error& error) {
    CHECK(error.kind() == Error::Kind::unsupported);
    WARN(error.what());
  }
  return readers;
}

TEST_CASE("every reader delivers a file's bytes, up to an unaligned end") {
  const NoiseFile noise(40 * block_bytes + 123);
  const File file(noise.path, GENERATE(File::Access::buffered, File::Access::direct));
  for (const auto& reader : every_reader()) {
    CAPTURE(reader->name());
    Reads reads;
    for (std::uint64_t offset = 0; offset < file.size(); offset += block_bytes) {
      reads.submit(*reader, file, offset, std::min<std::size_t>(3 * block_bytes, file.size() - offset));
    }
    for (const Read& read : reads.wait()) {
      REQUIRE(read.status == Status::ok);
      REQUIRE(noise.matches(read.offset, read.buffer.first(read.needed_bytes)));
    }
  }
}

TEST_CASE("every reader reports a file that shrank after it was opened") {
  const NoiseFile noise(8 * block_bytes);
  const File file(noise.path, GENERATE(File::Access::buffered, File::Access::direct));
  std::filesystem::resize_file(noise.path, block_bytes + 100);
  for (const auto& reader : every_reader()) {
    Reads reads;
    reads.submit(*reader, file, 0, 2 * block_bytes);
    reads.submit(*reader, file, 4 * block_bytes, block_bytes);
    for (const Read& read : reads.wait()) CHECK(read.status == Status::truncated);
  }
}

TEST_CASE("every reader reports the errno of a failed read") {
  struct Closed final : Source {
    std::string name() const override { return "closed.bin"; }
    std::uint64_t size() const override { return block_bytes; }
    std::int64_t read_some(std::uint64_t, std::span<std::byte>) const noexcept override { return -EBADF; }
  } closed;
  for (const auto& reader : every_reader()) {
    Reads reads;
    const Read& read = reads.submit(*reader, closed, 0, block_bytes);
    reads.wait();
    CHECK(read.status == Status::failed);
    CHECK(read.error_number == EBADF);
  }
  CHECK_THAT(closed.read_error(EBADF, 0).what(), mentions("cannot read closed.bin: Bad file descriptor"));
}

TEST_CASE("a cancelled read still completes, whole or not at all") {
  const NoiseFile noise(block_bytes);
  const File file(noise.path);
  for (const auto& reader : every_reader()) {
    Reads reads;
    for (int i = 0; i < 50; ++i) reader->cancel(reads.submit(*reader, file, 0, block_bytes));
    for (const Read& read : reads.wait()) {
      REQUIRE((read.status == Status::cancelled || (read.status == Status::ok && noise.matches(0, read.buffer))));
    }
  }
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

TEST_CASE("read_exact takes any offset, length and address") {
  const NoiseFile noise((2 << 20) + 777);
  const File file(noise.path, GENERATE(File::Access::buffered, File::Access::direct));
  const Memory memory(file.size() + 1);
  for (const std::size_t offset : {0, 1, 4096, 5000}) {
    for (const std::size_t shift : {0, 1}) {
      const auto buffer = memory.bytes().subspan(shift, file.size() - offset);
      file.read_exact(offset, buffer);
      CHECK(noise.matches(offset, buffer));
    }
  }
  CHECK_THROWS_WITH(file.read_exact(0, memory.bytes()), mentions("noise.bin ends before byte"));
}

TEST_CASE("what is not a regular file is refused by name") {
  const test::TempDir directory;
  CHECK_THROWS_WITH(File(directory / "absent.bin"), mentions("absent.bin: No such file"));
  CHECK_THROWS_WITH(File(directory.path()), mentions("is not a regular file"));
  REQUIRE(mkfifo((directory / "pipe").c_str(), 0600) == 0);
  CHECK_THROWS_WITH(File(directory / "pipe"), mentions("pipe is not a regular file"));
}

#ifdef __linux__
TEST_CASE("direct access falls back where the filesystem refuses it") {
  const File file("/proc/self/status", File::Access::direct);
  CHECK_FALSE(file.direct());
  std::array<char, 5> start{};
  file.read_exact(0, std::as_writable_bytes(std::span(start)));
  CHECK(std::string_view(start.data(), start.size()) == "Name:");
}
#endif

}  // namespace
}  // namespace waste::io
