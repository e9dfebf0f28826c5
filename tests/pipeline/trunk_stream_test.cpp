#include "pipeline/fetch/trunk_stream.hpp"

#include "tests/helpers/catch.hpp"
#include "tests/pipeline/rig.hpp"

namespace waste::pipeline {
namespace {

/// Streams unaligned pieces of a file whose size is unaligned too.
struct StreamCase {
  explicit StreamCase(std::size_t buffers, const PipelineOptions& options = {})
      : rig(model.experts, {options}), stream(rig.pipeline, {file}, extents, buffers) {}

  bool delivers(std::size_t index) {
    const auto lease = stream.acquire(index);
    return lease.bytes().size() == extents[index].bytes &&
           std::memcmp(lease.bytes().data(), &file->bytes[extents[index].offset], extents[index].bytes) == 0;
  }

  NoiseModel model{{.banks = 2, .experts = 6}};
  std::shared_ptr<test::MemorySource> file = std::make_shared<test::MemorySource>(
      "trunk.bin", std::vector(model.files[0]->bytes.data(), model.files[0]->bytes.data() + 50001));
  std::vector<Extent> extents{{5, 9000}, {9005, 1}, {40000, 10001}, {12288, 4096}, {20479, 12288}};
  Rig rig;
  TrunkStream stream;
};

TEST_CASE("a trunk stream reads ahead in order, into the next lap, and no further than its buffers") {
  StreamCase streamed(3);
  CHECK(streamed.rig.disk.reads() == 0);
  for (std::size_t turn = 0; turn < 12; ++turn) {
    CHECK(streamed.delivers(turn % 5));
    REQUIRE(streamed.rig.disk.await_reads(turn + 4));
    CHECK(streamed.rig.disk.reads() == turn + 4);
  }
  CHECK(streamed.rig.pipeline.stats().bytes_read > 2 * 35386);
}

TEST_CASE("a trunk stream gives any extent in any order, beside the experts") {
  const std::size_t buffers = GENERATE(1, 2, 7);
  const std::size_t depth = GENERATE(1, 4);
  StreamCase streamed(buffers, {.io_depth = depth, .serial = GENERATE(false, true)});
  streamed.rig.disk.shuffle(buffers);
  streamed.rig.disk.shorten(3000);
  std::minstd_rand random(buffers);
  std::size_t index = 0;
  streamed.rig.meanwhile = [&] {
    for (int turn = 0; turn < 8; ++turn) {
      index = (random() % 3 == 0 ? random() : index + 1) % 5;
      REQUIRE(streamed.delivers(index));
    }
  };
  const StepInput step = streamed.model.random_step(9, Arithmetic::matmul, 1);
  CHECK(streamed.rig.run(step) == expected_output(streamed.model, step));
}

TEST_CASE("a trunk stream survives failed reads and cancellation") {
  StreamCase streamed(GENERATE(1U, 3U));
  FakeDisk& disk = streamed.rig.disk;
  disk.fail(FakeDisk::nth(0));
  CHECK(streamed.delivers(0));

  disk.fail([](const FakeDisk::Entry& read) { return read.offset == 16384; });
  CHECK_THROWS_WITH(streamed.stream.acquire(4), mentions("cannot read trunk.bin"));
  disk.fail({});
  disk.hold(FakeDisk::all());
  int polls = 0;
  CHECK_THROWS_AS(streamed.stream.acquire(4, [&] { return ++polls > 1; }), Cancelled);
  CHECK(streamed.rig.pipeline.stats().io_wait_s > 0);
  disk.hold({});
  CHECK(streamed.delivers(4));
  disk.hold(FakeDisk::all());
}

TEST_CASE("a read ahead that failed is made again when its extent is wanted") {
  StreamCase streamed(3);
  FakeDisk& disk = streamed.rig.disk;
  disk.fail([](const FakeDisk::Entry& read) { return read.number > 0; });
  CHECK(streamed.delivers(0));
  REQUIRE(disk.await_reads(1 + 3 * 3));  // three tries for each buffer
  disk.fail({});
  CHECK(streamed.delivers(1));
}

TEST_CASE("a trunk stream reads each list that it is given at once, and only once") {
  StreamCase given(1);
  FakeDisk& disk = given.rig.disk;
  TrunkStream stream(given.rig.pipeline, {given.file}, TrunkStream::Limits{3, 12288, 8});
  const auto delivers = [&](std::size_t index, const Extent& extent) {
    return std::ranges::equal(stream.acquire(index).bytes(),
                              std::span(given.file->bytes).subspan(extent.offset, extent.bytes));
  };
  const std::span<const Extent> extents = given.extents;
  stream.start(extents.first(3));
  REQUIRE(disk.await_reads(3));
  for (std::size_t index = 0; index < 3; ++index) CHECK(delivers(index, extents[index]));
  CHECK(disk.reads() == 3);

  disk.hold(FakeDisk::all());
  stream.start(extents.first(2));
  stream.start(extents.last(2));
  disk.hold({});
  CHECK(delivers(1, extents[4]));
  CHECK(delivers(0, extents[3]));
  CHECK_THROWS_AS(stream.start(extents), std::invalid_argument);
}

TEST_CASE("a trunk stream refuses what it could never give") {
  StreamCase streamed(1);
  CHECK_THROWS_AS(streamed.stream.acquire(5), std::invalid_argument);
  const auto lease = streamed.stream.acquire(0);
  CHECK_THROWS_WITH(streamed.stream.acquire(1), mentions("leased"));
}

TEST_CASE("a pipeline without banks serves a trunk stream") {
  Rig rig(Experts{});
  rig.pipeline.begin_step(64, Arithmetic::matmul);
  rig.pipeline.set_slot_limit(5);
  const auto file = std::make_shared<test::MemorySource>("trunk.bin", std::vector<std::byte>(10, std::byte{7}));
  TrunkStream stream(rig.pipeline, {file}, {{3, 4}}, 2);
  CHECK(stream.acquire(0).bytes()[3] == std::byte{7});
  CHECK(rig.pipeline.stats().cache_bytes == 0);
}

}  // namespace
}  // namespace waste::pipeline
