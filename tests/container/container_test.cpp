#include "container/container.hpp"

#include <sys/stat.h>

#include "container/audit.hpp"
#include "container/usage.hpp"
#include "tests/container/fixtures.hpp"

namespace waste::test {
namespace {

namespace fs = std::filesystem;
using container::Container;
using container::ExpertUsage;

std::vector<std::string> damage_in(const Container& opened) {
  std::vector<std::string> lines;
  const auto report = container::audit(opened, {.on_damage = [&](std::string_view line) { lines.emplace_back(line); }});
  CHECK(report.damaged == lines.size());
  return lines;
}

TEST_CASE("the committed containers of every version and encoding open and are sound") {
  const auto [name, version, label] = GENERATE(table<const char*, int, const char*>({{"v0-vq3r.waste", 0, "VQ3R"},
                                                                                     {"v1-vq3r.waste", 1, "VQ3R"},
                                                                                     {"v1-nibble.waste", 1, "nibble-3"},
                                                                                     {"v1-mxfp4.waste", 1, "mxfp4"},
                                                                                     {"v0-sealed.waste", 0, "VQ3R"},
                                                                                     {"v2-nibble.waste", 2, "nibble-3"},
                                                                                     {"v2-bf16.waste", 2, "bf16"},
                                                                                     {"v2-f16.waste", 2, "f16"},
                                                                                     {"v2-f32.waste", 2, "f32"},
                                                                                     {"v2-fp8.waste", 2, "fp8"},
                                                                                     {"v2-int4.waste", 2, "int4"}}));
  const Container opened(data_dir() / name);
  CHECK(static_cast<int>(opened.manifest().format_version()) == version);
  CHECK(container::format_label(opened.manifest().record.format) == label);
  double share = 0;
  const auto report = container::audit(opened, {.on_progress = [&](double done, double all) { share = done / all; }});
  CHECK(report.damaged == 0);
  CHECK(report.records == 4 * opened.manifest().banks.size());
  CHECK(share == 1);
}

TEST_CASE("what is not a container is told apart") {
  const TempDir directory;
  CHECK_THROWS_WITH(Container(directory / "absent"), mentions("absent: No such file"));
  CHECK_THROWS_WITH(Container(directory.path()), mentions("not a container"));
  write_bytes(directory / "config.json", "{}");
  CHECK_THROWS_WITH(Container(directory.path()), mentions("convert"));
  CHECK_THROWS_WITH(Container(directory / "config.json"), mentions("is a file"));
}

TEST_CASE("a file that is missing, truncated or not a file is named") {
  const Copy copy(GENERATE("v0-vq3r.waste", "v1-nibble.waste"));
  const std::string file = GENERATE("manifest.json", "trunk.bin", "codebooks.bin", "experts-L1.bin");
  fs::resize_file(copy / file, fs::file_size(copy / file) - 2);
  CHECK_THROWS_WITH(copy.open(), mentions(file) && (mentions("copy is incomplete") || mentions("not valid JSON")));
  fs::remove(copy / file);
  CHECK_THROWS_WITH(copy.open(), mentions(file));
  REQUIRE(mkfifo((copy / file).c_str(), 0600) == 0);
  CHECK_THROWS_WITH(copy.open(), mentions(file + " is not a regular file"));
}

TEST_CASE("codebooks.bin must be whole codebooks") {
  const Copy copy("v0-vq3r.waste");
  fs::resize_file(copy / "codebooks.bin", 10 * 4112);  // an unused one of zeros, as resumed conversions leave
  CHECK(damage_in(copy.open()).empty());
  fs::resize_file(copy / "codebooks.bin", 10 * 4112 + 1);
  CHECK_THROWS_WITH(copy.open(), mentions("whole number"));
}

TEST_CASE("linked files and a manifest saved by an editor are the same model") {
  const Copy copy("v1-nibble.waste");
  const TempDir other_drive;
  fs::rename(copy / "experts-L1.bin", other_drive / "a bänk");
  fs::create_symlink(other_drive / "a bänk", copy / "experts-L1.bin");
  write_bytes(copy / "manifest.json",
              "\xEF\xBB\xBF" + Json::parse(read_bytes(copy / "manifest.json")).dump(2) + "\r\n");
  CHECK(damage_in(copy.open()).empty());
  CHECK(copy.open().fingerprint() == Container(data_dir() / "v1-nibble.waste").fingerprint());
}

TEST_CASE("the fingerprint tells apart models whose manifests are the same") {
  const Copy copy("v0-vq3r.waste");
  copy.drop_checksums();
  const std::uint64_t before = copy.open().fingerprint();
  copy.flip(GENERATE("trunk.bin", "experts-L1.bin"), 37);
  CHECK(copy.open().fingerprint() != before);
}

TEST_CASE("an audit names every damaged part") {
  const Copy copy(GENERATE("v0-vq3r.waste", "v1-nibble.waste"));
  const Container opened = copy.open();
  const auto& manifest = opened.manifest();
  copy.flip("trunk.bin", manifest.find_tensor(manifest.prefix + "lm_head.weight")->scale_offset);
  copy.flip("trunk.bin", manifest.find_tensor(manifest.prefix + "model.norm.weight")->code_offset);
  copy.flip("codebooks.bin", 100);
  copy.flip("experts-L1.bin", manifest.record.stride + 100);
  fs::resize_file(copy / "experts-L1.bin", 3 * manifest.record.stride + 100);
  const auto lines = damage_in(opened);
  REQUIRE(lines.size() == 5);
  CHECK_THAT(lines[0], mentions("lm_head.weight is damaged"));
  CHECK_THAT(lines[1], mentions("model.norm.weight is damaged"));
  CHECK_THAT(lines[2], mentions("codebooks of layer 1"));
  CHECK_THAT(lines[3], mentions("layer 1, expert 1 is damaged: its checksum"));
  CHECK_THAT(lines[4], mentions("cut short") && mentions("expert 3"));
}

TEST_CASE("without checksums an audit still finds values that cannot be right") {
  const Copy copy("v0-vq3r.waste");
  copy.drop_checksums();
  const Container opened = copy.open();
  CHECK(container::audit(opened).without_checksum == opened.manifest().trunk.size() + 1);
  SECTION("a scale") { copy.overwrite("trunk.bin", opened.manifest().trunk[0].scale_offset, "\x01\x7C"); }
  SECTION("an f32") {
    copy.overwrite("trunk.bin", opened.manifest().find_tensor("model.norm.weight")->code_offset + 2, "\xC0\x7F");
  }
  SECTION("a codebook's value") { copy.overwrite("codebooks.bin", 4112 + 16, "\x01\xFC"); }
  SECTION("a codebook's signature or size") { copy.flip("codebooks.bin", 4112 + GENERATE(0, 7, 8)); }
  CHECK(damage_in(opened).size() == 1);
}

TEST_CASE("an audit stops when asked") {
  std::stop_source stop;
  const container::AuditOptions options{.on_progress = [&](auto, auto) { stop.request_stop(); },
                                        .stop = stop.get_token()};
  CHECK_THROWS_WITH(container::audit(Container(data_dir() / "v1-mxfp4.waste"), options), mentions("stopped"));
}

TEST_CASE("the committed usage list is read hottest first, and written again the same") {
  const Container opened(data_dir() / "v1-nibble.waste");
  const auto usage = container::read_usage(data_dir() / "usage.waste", opened.manifest());
  CHECK(usage == std::vector<ExpertUsage>{{2, 3, 70000}, {1, 0, 5}, {1, 2, 5}, {2, 0, 5}});
  const TempDir directory;
  container::write_usage(directory / "usage", std::vector<ExpertUsage>{{2, 0, 5}, {1, 2, 5}, {2, 3, 70000}, {1, 0, 5}});
  CHECK(read_bytes(directory / "usage") == read_bytes(data_dir() / "usage.waste"));
}

TEST_CASE("whatever is wrong in a usage list is skipped") {
  const Container opened(data_dir() / "v1-nibble.waste");
  const TempDir directory;
  const auto read = [&] { return container::read_usage(directory / "usage", opened.manifest()); };
  CHECK(read().empty());
  container::write_usage(directory / "usage",
                         std::vector<ExpertUsage>{{1, 1, 2}, {0, 1, 9}, {1, 4, 9}, {1, 1, 9}, {2, 2, 9}});
  fs::resize_file(directory / "usage", 6 * 16 - 1);
  CHECK(read() == std::vector<ExpertUsage>{{1, 1, 2}});
  write_bytes(directory / "usage", "X" + read_bytes(directory / "usage").substr(1));
  CHECK(read().empty());
}

TEST_CASE("containers written by another program pass an audit", "[conformance]") {
  std::size_t records = 0;
  for (const auto& entry : fs::directory_iterator(conformance_dir() / "forward")) {
    if (!entry.is_directory()) continue;
    const auto report = container::audit(Container(entry.path() / "model.waste"));
    CHECK(report.damaged == 0);
    records += report.records;
  }
  CHECK(records > 0);
}

}  // namespace
}  // namespace waste::test
