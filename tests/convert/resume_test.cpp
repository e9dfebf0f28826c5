#include "container/container.hpp"
#include "convert/journal.hpp"
#include "tests/convert/conversion.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::convert {
namespace {

namespace fs = std::filesystem;
using test::snapshot;

/// Runs until four fifths of the experts are done, which is inside the second layer.
void stop_part_way(const test::Conversion& conversion) {
  std::stop_source stop;
  Options options = conversion.options;
  options.stop = stop.get_token();
  options.on_progress = [&](Phase phase, std::uint64_t done, std::uint64_t total) {
    if (phase == Phase::experts && done > total * 4 / 5) stop.request_stop();
  };
  REQUIRE_THROWS_WITH(convert(options), mentions("stopped"));
}

/// Overwrites the start of a tensor in its shard.
void patch_tensor(const test::Conversion& conversion, const test::FakeCheckpoint& fake, const std::string& name,
                  const std::string& bytes) {
  const fs::path path = conversion.source / fake.tensors.at(name).shard;
  const auto modified = fs::last_write_time(path);
  std::string shard = test::read_bytes(path);
  test::write_bytes(path,
                    shard.replace(shard.find(test::fake_bytes(name, fake.tensors.at(name))), bytes.size(), bytes));
  fs::last_write_time(path, modified + std::chrono::seconds(5));
}

TEST_CASE("a stopped conversion does not open, and resumes to the same bytes and error") {
  test::Conversion conversion(test::small_kimi_linear());
  const double error = conversion.run().expert_error;
  const auto expected = snapshot(conversion.output);
  fs::remove_all(conversion.output);
  stop_part_way(conversion);
  CHECK_THROWS(container::Container(conversion.output));

  std::vector<double> shares;
  conversion.options.on_progress = [&](Phase, std::uint64_t done, std::uint64_t total) {
    shares.push_back(static_cast<double>(done) / static_cast<double>(total));
  };
  const Report report = conversion.run();
  CHECK(report.resumed);
  CHECK(report.expert_error == error);
  CHECK(shares.front() > 0.8);
  CHECK(shares.back() == 1);
  CHECK(snapshot(conversion.output) == expected);
}

TEST_CASE("work that cannot be resumed is kept until --force") {
  const auto fake = test::small_kimi_linear();
  test::Conversion conversion(fake);
  stop_part_way(conversion);
  const fs::path journal = conversion.output / ".waste-convert" / "journal.json";
  std::string cause;
  SECTION("other options") {
    conversion.options.trunk_bits = 8;
    cause = "begun with nibble-2 experts from the greedy encoder and a 4-bit trunk";
  }
  SECTION("another config") {
    test::write_bytes(conversion.source / "config.json", "{\"a\": 1," + fake.files.at("config.json").substr(1));
    cause = "another checkpoint or config";
  }
  SECTION("another weight") {
    patch_tensor(conversion, fake, "lm_head.weight", "\x80\x3F");
    cause = "model-00001-of-00004.safetensors has changed";
  }
  SECTION("a lost bank") {
    fs::resize_file(conversion.output / "experts-L1.bin", 4096);
    cause = "experts-L1.bin is missing or cut short";
  }
  SECTION("a damaged journal") {
    std::string text = test::read_bytes(journal);
    test::write_bytes(journal, text.insert(text.find("\"steps_done\": ") + 14, "1"));
    cause = "journal.json is damaged";
  }
  const auto before = snapshot(conversion.output);
  CHECK_THROWS_WITH(conversion.run(), mentions(cause) && mentions("--force"));
  CHECK(snapshot(conversion.output) == before);
  conversion.options.force = true;
  CHECK(!conversion.run().resumed);
  CHECK(snapshot(conversion.output) == conversion.expected());
}

TEST_CASE("a NaN is named, and a sound copy of the checkpoint elsewhere finishes the work") {
  const auto fake = test::small_kimi_linear();
  test::Conversion conversion(fake);
  const std::string name = "model.layers.2.block_sparse_moe.experts.3.w2.weight";
  patch_tensor(conversion, fake, name, "\xC0\x7F");
  CHECK_THROWS_WITH(conversion.run(), mentions(name + " holds a NaN"));

  fake.write(conversion.root / "copy");
  conversion.options.source = (conversion.root / "copy").string();
  CHECK(conversion.run().resumed);
  CHECK(snapshot(conversion.output) == conversion.expected());
}

TEST_CASE("a finished container is replaced only by --force, which spares other files") {
  test::Conversion conversion(test::small_k3());
  conversion.run();
  test::write_bytes(conversion.output / "notes.txt", "mine");
  const auto before = snapshot(conversion.output);
  CHECK_THROWS_WITH(conversion.run(), mentions("already a finished container"));

  conversion.options.force = true;
  conversion.options.source = (conversion.root / "granite").string();
  CHECK_THROWS_WITH(conversion.run(), mentions("granite is not a directory"));
  CHECK(snapshot(conversion.output) == before);

  test::small_granite().write(conversion.options.source);
  conversion.run();
  auto expected = conversion.expected();
  expected["notes.txt"] = before.at("notes.txt");
  CHECK(snapshot(conversion.output) == expected);
}

TEST_CASE("a directory of something else is never written to") {
  test::Conversion conversion(test::small_granite());
  conversion.options.force = true;
  fs::create_directory(conversion.output);
  test::write_bytes(conversion.output / "manifest.json", R"({"name": "a web page"})");
  const auto before = snapshot(conversion.root.path());
  CHECK_THROWS_WITH(conversion.run(), mentions("not empty and is not a container"));
  conversion.options.output = conversion.source;
  CHECK_THROWS_WITH(conversion.run(), mentions("not empty and is not a container"));
  conversion.options.output = conversion.source / "config.json";
  CHECK_THROWS_WITH(conversion.run(), mentions("Not a directory"));
  CHECK(snapshot(conversion.root.path()) == before);
}

TEST_CASE("two converters cannot share an output") {
  const test::Conversion conversion(test::small_granite());
  Options first = conversion.options;
  std::size_t tries = 0;
  first.on_progress = [&](Phase, std::uint64_t, std::uint64_t) {
    if (++tries == 3) CHECK_THROWS_WITH(conversion.run(), mentions("another conversion is writing"));
  };
  convert(first);
  CHECK(tries > 3);
  CHECK(snapshot(conversion.output) == conversion.expected());
}

TEST_CASE("a dry run changes nothing and foretells the sizes and the shards that go") {
  test::Conversion conversion(test::small_k3());
  const auto before = snapshot(conversion.root.path());
  const Forecast keeping = forecast(conversion.options);
  conversion.options.reclaim = true;
  const Forecast reclaiming = forecast(conversion.options);
  CHECK(snapshot(conversion.root.path()) == before);
  CHECK(keeping.reclaim.empty());
  CHECK(keeping.seconds > 0);
  CHECK(keeping.free_bytes > 0);
  CHECK(reclaiming.needed_bytes < keeping.needed_bytes);
  REQUIRE(reclaiming.reclaim.size() == 6);
  CHECK(reclaiming.reclaim.back() == "model-00003-of-000006.safetensors");

  const Report report = conversion.run();
  CHECK(report.container_bytes == keeping.container_bytes);
  CHECK(report.reclaimed_bytes == reclaiming.reclaim_bytes);
  for (const std::string& shard : reclaiming.reclaim) CHECK(!fs::exists(conversion.source / shard));
  CHECK(fs::exists(conversion.source / "config.json"));
}

TEST_CASE("once shards are reclaimed, not even --force discards what was made from them") {
  test::Conversion conversion(test::small_k3());
  const auto expected = conversion.expected();
  conversion.options.reclaim = true;
  stop_part_way(conversion);
  CHECK(!fs::exists(conversion.source / "model-00002-of-000006.safetensors"));
  CHECK(fs::exists(conversion.source / "model-00003-of-000006.safetensors"));

  Options other = conversion.options;
  other.force = true;
  other.trunk_bits = 8;
  CHECK_THROWS_WITH(convert(other), mentions("--reclaim has deleted shards"));
  conversion.run();
  CHECK(snapshot(conversion.output) == expected);
}

TEST_CASE("--reclaim refuses a shard that is a link") {
  test::Conversion conversion(test::small_granite());
  fs::rename(conversion.source / "model.safetensors", conversion.root / "blob");
  fs::create_symlink(conversion.root / "blob", conversion.source / "model.safetensors");
  conversion.options.reclaim = true;
  CHECK_THROWS_WITH(conversion.run(), mentions("is a symbolic link"));
}

TEST_CASE("a journal of the first version is read and written as it was, and a later one is refused") {
  std::string text = test::read_bytes(test::data_dir() / "convert-journal-v1.json");
  const Journal journal = parse_journal(text, "journal");
  CHECK(journal.steps_done == 4);
  CHECK(journal.shards.size() == 1);
  CHECK(format_journal(journal) == text);
  CHECK_THROWS_WITH(parse_journal(text.replace(text.find("\"version\": 1"), 12, "\"version\": 2"), "journal"),
                    mentions("another release"));
}

}  // namespace
}  // namespace waste::convert
