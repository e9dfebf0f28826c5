#include "checkpoint/safetensors.hpp"

#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/helpers/catch.hpp"
#include "waste/error.hpp"

namespace waste::checkpoint {
namespace {

using test::safetensors_header;

Tensors parse_one(const std::string& entry, std::uint64_t data_bytes = 1000) {
  const std::string header = safetensors_header("{\"w\":" + entry + "}");
  return parse_header(header, header.size() + data_bytes, "shard");
}

TEST_CASE("a header gives each tensor's type, shape and place in the file") {
  const std::string header =
      safetensors_header(R"({"__metadata__":{"format":"pt"},"w":{"dtype":"BF16","shape":[2,3],"data_offsets":[1,13]},)"
                         R"("n":{"dtype":"I64","shape":[],"data_offsets":[13,21]}}   )");
  const Tensors tensors = parse_header(header, header.size() + 21, "shard");
  REQUIRE(tensors.size() == 2);
  const Tensor& w = tensors.at("w");
  CHECK(w.dtype == "BF16");
  CHECK(w.shape == std::vector<std::size_t>{2, 3});
  CHECK(w.offset == header.size() + 1);
  CHECK(w.bytes == 12);
}

TEST_CASE("a malformed tensor entry is refused by name") {
  const std::string entry = GENERATE(
      as<std::string>(), "3", R"({"shape":[1],"data_offsets":[0,4]})", R"({"dtype":"F32","data_offsets":[0,4]})",
      R"({"dtype":"F32","shape":[-1],"data_offsets":[0,4]})", R"({"dtype":"F32","shape":[1.5],"data_offsets":[0,4]})",
      R"({"dtype":"F32","shape":[1],"data_offsets":[4,0]})", R"({"dtype":"F32","shape":[1],"data_offsets":[4]})",
      R"({"dtype":"F32","shape":[2],"data_offsets":[0,4]})",
      R"({"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]})",
      R"({"dtype":"U8","shape":[1],"data_offsets":[18446744073709551614,18446744073709551615]})");
  CAPTURE(entry);
  CHECK_THROWS_WITH(parse_one(entry), mentions("shard: tensor w"));
}

TEST_CASE("a shard that is short, oversized or something else is named") {
  CHECK_THROWS_WITH(parse_one(R"({"dtype":"F32","shape":[4],"data_offsets":[0,16]})", 13), mentions("3 bytes shorter"));
  CHECK_THROWS_WITH(parse_one(R"({"dtype":"U8","shape":[4],"data_offsets":[0,4]},)"
                              R"("x":{"dtype":"U8","shape":[4],"data_offsets":[3,7]})"),
                    mentions("w and x overlap"));
  CHECK_THROWS_WITH(header_bytes("abc", 3, "shard"), mentions("too short"));
  CHECK_THROWS_WITH(header_bytes(safetensors_header("{}"), 9, "shard"), mentions("ends inside its header"));
  CHECK_THROWS_WITH(header_bytes("<!DOCTYPE html>", 1000 * gib, "shard"), mentions("not a safetensors file"));
  CHECK_THROWS_WITH(header_bytes("version https://git-lfs.github.com/spec/v1\n", 43, "shard"), mentions("Git LFS"));
  CHECK_THROWS_WITH(parse_one(std::string(100, '[')), mentions("nests deeper"));
  CHECK_THROWS_WITH(parse_one(std::string(max_tensors + 1, ',')), mentions("more than the limit"));
}

TEST_CASE("a header with any byte changed parses inside the file or throws our error") {
  const std::string sound = safetensors_header(R"({"w":{"dtype":"F16","shape":[2,3],"data_offsets":[0,12]}})");
  std::size_t refused = 0;
  for (std::size_t at = 0; at < sound.size(); ++at) {
    for (const char byte : {'\0', '9', '"', '[', '-', '\xFF'}) {
      std::string header = sound;
      header[at] = byte;
      try {
        for (const auto& [name, tensor] : parse_header(header, sound.size() + 12, "shard")) {
          CHECK(tensor.offset + tensor.bytes <= sound.size() + 12);
        }
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  CHECK(refused > sound.size());
}

TEST_CASE("an index groups tensors by shard, and cannot point outside its directory") {
  const auto shards = parse_index(R"({"weight_map": {"a": "two", "b": "one", "c": "two"}})", "index");
  CHECK(shards.at("one") == std::vector<std::string>{"b"});
  CHECK(shards.at("two") == std::vector<std::string>{"a", "c"});

  for (const char* shard :
       {R"("../x")", R"("/x")", R"("a/b")", R"("..")", R"("")", R"("a\u0000b")", R"("a\nb")", "1"}) {
    CHECK_THROWS_WITH(parse_index(std::string(R"({"weight_map": {"a": )") + shard + "}}", "index"),
                      mentions("index: the shard of a"));
  }
  CHECK_THROWS_WITH(parse_index("{}", "index"), mentions("no weight_map"));
  CHECK_THROWS_WITH(parse_index("[]", "index"), mentions("JSON object"));
}

}  // namespace
}  // namespace waste::checkpoint
