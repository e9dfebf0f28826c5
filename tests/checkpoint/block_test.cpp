#include "checkpoint/fetched_blocks.hpp"

#include <algorithm>

#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::checkpoint {
namespace {

using namespace std::string_literals;

/// A single-file checkpoint of the given tensors and data.
struct OneShard {
  OneShard(const test::FakeCheckpoint& tensors, const std::string& data) {
    test::write_bytes(directory / "model.safetensors", tensors.headers().begin()->second + data);
    checkpoint.emplace(*source);
  }

  std::vector<float> widen(const Block& block) const {
    FetchedBlocks fetched(*checkpoint);
    fetched.fetch({&block, 1});
    std::vector<float> weights(block.weights());
    fetched.widen(block, weights);
    return weights;
  }
  std::vector<float> widen(const std::vector<std::size_t>& shape) const {
    return widen(find_block(*checkpoint, "w", shape));
  }

  test::TempDir directory;
  std::unique_ptr<Source> source = open_directory(directory.path());
  std::optional<Checkpoint> checkpoint;
};

test::FakeCheckpoint tensor_of(const std::string& dtype, const std::vector<std::size_t>& shape) {
  test::FakeCheckpoint one;
  one.tensors["w"] = {dtype, shape};
  return one;
}

test::FakeCheckpoint mxfp4_row() {
  test::FakeCheckpoint pair;
  pair.tensors["w_packed"] = {"U8", {1, 32}};
  pair.tensors["w_scale"] = {"U8", {1, 2}};
  return pair;
}

TEST_CASE("each float type widens to its exact value") {
  const std::vector<float> expected{1, -2.5};
  CHECK(OneShard(tensor_of("BF16", {2}), "\x80\x3F\x20\xC0").widen({2}) == expected);
  CHECK(OneShard(tensor_of("F16", {2}), "\x00\x3C\x00\xC1"s).widen({2}) == expected);
  CHECK(OneShard(tensor_of("F32", {2}), "\0\0\x80\x3F\0\0\x20\xC0"s).widen({2}) == expected);
}

TEST_CASE("MXFP4 has the even column in the low nibble and an exponent per 32 columns") {
  const std::string codes = "\xA1"s + std::string(15, '\0') + "\x10\x32\x54\x76\xF9" + std::string(11, '\0');
  const auto weights = OneShard(mxfp4_row(), codes + "\x80\x7F").widen({1, 64});
  CHECK(weights[0] == 1);
  CHECK(weights[1] == -2);
  CHECK(std::vector(&weights[32], &weights[42]) == std::vector<float>{0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.5, -6});
}

TEST_CASE("a weight that is not finite is refused with its tensor and row") {
  CHECK_THROWS_WITH(OneShard(tensor_of("BF16", {2, 1}), "\x80\x3F\xC0\x7F").widen({2, 1}),
                    mentions("model.safetensors: w holds a NaN or infinite weight in row 1"));
  CHECK_THROWS_WITH(OneShard(tensor_of("F16", {1}), "\x00\xFC"s).widen({1}), mentions("NaN or infinite"));

  const OneShard packed(mxfp4_row(), std::string(32, '\0') + "\x7F\xFF");
  CHECK_THROWS_WITH(packed.widen({1, 64}), mentions("w_packed holds a NaN"));
  const Block block = find_block(*packed.checkpoint, "w", {1, 64});
  FetchedBlocks fetched(*packed.checkpoint);
  fetched.fetch({&block, 1});
  std::vector<std::byte> out(34);
  CHECK_THROWS_WITH(fetched.copy(block, {}, std::span(out).first(32), std::span(out).last(2)), mentions("NaN"));
}

TEST_CASE("a block is a rectangle of its tensor, and overlapping blocks are read once") {
  const auto tensor = tensor_of("F32", {2, 3, 4});
  const OneShard shard(tensor, test::fake_bytes("w", tensor.tensors.at("w")));
  const std::vector<float> all = shard.widen({2, 3, 4});
  Block block = find_block(*shard.checkpoint, "w", {2, 3, 4}).band(3, 2);
  block.first_column = 1;
  block.cols = 2;
  CHECK(shard.widen(block) == std::vector{all[13], all[14], all[17], all[18]});
  CHECK(FetchedBlocks::size_of(std::vector{block, block.band(1, 2)}) == sizeof(float) * 4 * 3);
}

TEST_CASE("a tensor that is absent, misshapen or of another type is named") {
  const OneShard shard(tensor_of("F16", {1, 2}), "abcd");
  CHECK_THROWS_WITH(find_block(*shard.checkpoint, "v", {2}), mentions("lacks the tensor v"));
  CHECK_THROWS_WITH(shard.widen({2, 1}), mentions("shape [1, 2] but the config calls for [2, 1]"));
  CHECK_THROWS_WITH(OneShard(tensor_of("F8_E4M3", {2}), "ab").widen({2}), mentions("w is F8_E4M3"));
}

TEST_CASE("a sharded checkpoint is checked against its index") {
  const test::TempDir directory;
  const test::FakeCheckpoint fake = test::small_k3();
  fake.write(directory.path());
  const auto source = open_directory(directory.path());
  const auto shard = directory / "model-00002-of-000006.safetensors";
  const auto index = directory / "model.safetensors.index.json";

  SECTION("a linked shard and an index saved with a byte-order mark are read") {
    std::filesystem::rename(shard, directory / "elsewhere");
    std::filesystem::create_symlink(directory / "elsewhere", shard);
    test::write_bytes(index, "\xEF\xBB\xBF" + fake.index());
    const Checkpoint checkpoint(*source);
    CHECK(checkpoint.shards().size() == 6);
    CHECK(checkpoint.tensors().size() == fake.tensors.size());
  }
  SECTION("missing shard") {
    std::filesystem::remove(shard);
    CHECK_THROWS_WITH(Checkpoint(*source), mentions(shard.string() + " is missing"));
  }
  SECTION("short shard") {
    std::filesystem::resize_file(shard, std::filesystem::file_size(shard) - 1);
    CHECK_THROWS_WITH(Checkpoint(*source), mentions(shard.string()) && mentions("incomplete"));
  }
  SECTION("pointer in place of a shard") {
    test::write_bytes(shard, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n");
    CHECK_THROWS_WITH(Checkpoint(*source), mentions(shard.string() + " is a Git LFS pointer"));
  }
  SECTION("another shard in its place") {
    test::write_bytes(shard, test::read_bytes(directory / "model-00001-of-000006.safetensors"));
    CHECK_THROWS_WITH(Checkpoint(*source), mentions(shard.string() + " lacks language_model.model.layers.1."));
  }
  SECTION("oversized index") {
    std::filesystem::resize_file(index, max_index_bytes + 1);
    CHECK_THROWS_WITH(Checkpoint(*source), mentions("larger than the limit"));
  }
  SECTION("no weights") {
    std::filesystem::remove(index);
    CHECK_THROWS_WITH(Checkpoint(*source), mentions("has neither model.safetensors nor"));
  }
}

}  // namespace
}  // namespace waste::checkpoint
