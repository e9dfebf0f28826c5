#include "container/checksums.hpp"
#include "container/sealed_files.hpp"
#include "tests/container/fixtures.hpp"
#include "tests/helpers/edit_container.hpp"
#include "waste/error.hpp"

namespace waste::test {
namespace {

TEST_CASE("no flipped bit of a sealed manifest goes unnoticed") {
  const std::string name = GENERATE("v2-nibble.waste", "v0-sealed.waste");
  std::string text = read_bytes(data_dir() / name / "manifest.json");
  const std::string written = container::format_manifest(container::parse_manifest(text, "m.json"));
  REQUIRE(written == text);
  for (std::size_t at = 0; at < text.size(); at += 29) {
    const auto bit = static_cast<char>(1 << at % 7);
    text[at] ^= bit;
    CAPTURE(at);
    try {
      const std::string meaning = container::format_manifest(container::parse_manifest(text, "m.json"));
      CHECK(meaning == written);
    } catch (const Error& error) {
      CHECK_THAT(error.what(), mentions("m.json"));
    }
    text[at] ^= bit;
  }
}

TEST_CASE("a sealed manifest may be laid out again by an editor") {
  const Copy copy("v2-nibble.waste");
  write_bytes(copy / "manifest.json",
              "\xEF\xBB\xBF" + Json::parse(read_bytes(copy / "manifest.json")).dump(2) + "\r\n");
  CHECK(copy.open().fingerprint() == container::Container(data_dir() / "v2-nibble.waste").fingerprint());
}

TEST_CASE("version 2 needs its seal, and refuses what later releases add") {
  const auto [pointer, message] = GENERATE(table<const char*, const char*>({
      {"/tables", "tables is from a later release"},
      {"/expert_quant/rotation", "expert_quant.rotation is from a later release"},
      {"/layers/1/expert_quant", "expert_quant is from a later release"},
      {"/trunk/0/input", "input is not hadamard128, which this release reads; upgrade"},
  }));
  const Copy copy("v2-nibble.waste");
  edit_manifest(copy.path(), [path = Json::json_pointer(pointer)](Json& manifest) { manifest[path] = 1; });
  CHECK_THROWS_WITH(copy.open(), mentions(message));

  const Copy stripped("v2-nibble.waste");
  edit_manifest(stripped.path(), [](Json& manifest) { manifest.erase("seal"); });
  CHECK_THROWS_WITH(stripped.open(), mentions("seal.files is missing"));
}

TEST_CASE("publishing seals the records of version 1 as they are, and records their source") {
  const Copy copy("v1-nibble.waste");
  container::Manifest manifest = copy.open().manifest();
  manifest.source = {"hf:acme/tiny", "0123abc", {{"model.safetensors", 77}}};
  container::publish(copy.path(), manifest);
  CHECK(copy.open().manifest().format_version() == 2);
  CHECK(copy.open().manifest().source == manifest.source);
  CHECK(read_bytes(copy / "checksums.bin") == read_bytes(data_dir() / "v2-nibble.waste/checksums.bin"));
}

TEST_CASE("what does not read back as written is not published") {
  const Copy copy("v1-nibble.waste");
  const container::Manifest manifest = copy.open().manifest();
  const std::string file = GENERATE("trunk.bin", "codebooks.bin", "experts-L2.bin");
  copy.flip(file, 100);
  std::filesystem::remove(copy / "manifest.json");
  CHECK_THROWS_WITH(container::publish(copy.path(), manifest), mentions(file) && mentions("damaged"));
  CHECK_FALSE(exists(copy / "manifest.json"));
}

TEST_CASE("a user may replace or remove chat.json, but damage to it is named") {
  const Copy copy("v2-nibble.waste");
  write_bytes(copy / "chat.json", R"({"open": "A:"})");
  reseal(copy.path());
  const auto check = [&] { container::check_sealed_files(copy.path(), copy.open().manifest()); };
  copy.flip("chat.json", 10);
  CHECK_THROWS_WITH(check(), mentions("chat.json is damaged"));
  write_bytes(copy / "chat.json", R"({"open": "Answer:"})");
  CHECK_NOTHROW(check());
  std::filesystem::remove(copy / "chat.json");
  CHECK_NOTHROW(check());
}

TEST_CASE("any run of a tensor's blocks is checked by itself") {
  const std::size_t cols = GENERATE(128, 5000, 40000);
  const auto tensor = container::describe_tensor("w", {150, cols}, kernels::TrunkFormat::q8g, 128, "test");
  const std::size_t row_bytes = tensor.row.code_bytes();
  const std::size_t rows = container::block_rows(tensor);
  CHECK(rows == (cols == 128 ? 64 : cols == 5000 ? 4 : 1));
  std::string codes(tensor.code_bytes(), 'x');
  for (std::size_t row = 0; row < tensor.rows; ++row) codes[row * row_bytes] = static_cast<char>(row);
  const TempDir directory;
  write_bytes(directory / "trunk.bin", codes);
  std::vector<std::uint32_t> checksums(container::block_count(tensor));
  container::checksum_blocks(io::File(directory / "trunk.bin"), tensor, checksums);

  const auto from = [&](std::size_t row) { return std::as_bytes(std::span(codes)).subspan(row * row_bytes); };
  CHECK(container::blocks_match(tensor, checksums, 0, from(0)));
  CHECK(container::blocks_match(tensor, checksums, 2 * rows, from(2 * rows)));
  CHECK(container::blocks_match(tensor, checksums, rows, from(rows).first(rows * row_bytes)));
  CHECK_FALSE(container::blocks_match(tensor, checksums, 0, from(rows).first(rows * row_bytes)));
  codes.back() ^= 1;
  CHECK_FALSE(container::blocks_match(tensor, checksums, 2 * rows, from(2 * rows)));
}

}  // namespace
}  // namespace waste::test
