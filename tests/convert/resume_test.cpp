#include <utility>

#include "container/container.hpp"
#include "convert/journal.hpp"
#include "tests/convert/conversion.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::convert {
namespace {

namespace fs = std::filesystem;
using test::snapshot;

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
  conversion.stop_part_way();
  CHECK_THROWS(container::Container(conversion.output));

  std::vector<double> shares;
  conversion.options.on_progress = [&](Phase phase, std::uint64_t done, std::uint64_t total) {
    if (phase == Phase::experts) shares.push_back(static_cast<double>(done) / static_cast<double>(total));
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
  conversion.stop_part_way();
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
  SECTION("a damaged journal") {
    std::string text = test::read_bytes(journal);
    test::write_bytes(journal, text.insert(text.find("\"steps_done\":") + 13, "1"));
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
  CHECK(report.product.container_bytes == keeping.product.container_bytes);
  CHECK(report.reclaimed_bytes == reclaiming.reclaim_bytes);
  for (const std::string& shard : reclaiming.reclaim) CHECK(!fs::exists(conversion.source / shard));
  CHECK(fs::exists(conversion.source / "config.json"));
}

TEST_CASE("once shards are reclaimed, not even --force discards what was made from them") {
  test::Conversion conversion(test::small_k3());
  const auto expected = conversion.expected();
  conversion.options.reclaim = true;
  conversion.stop_part_way();
  CHECK(!fs::exists(conversion.source / "model-00002-of-000006.safetensors"));
  CHECK(fs::exists(conversion.source / "model-00003-of-000006.safetensors"));

  Options other = conversion.options;
  other.force = true;
  other.trunk_bits = 8;
  CHECK_THROWS_WITH(convert(other), mentions("--reclaim has deleted shards"));
  other = conversion.options;
  other.force = true;
  other.source = (conversion.root / "granite").string();
  test::small_granite().write(other.source);
  CHECK_THROWS_WITH(convert(other), mentions("--reclaim has deleted shards"));
  const fs::path journal = conversion.output / ".waste-convert" / "journal.json";
  test::flip_bit(journal, 30);
  CHECK_THROWS_WITH(convert(other), mentions("--reclaim has deleted shards"));
  test::flip_bit(journal, 30);
  conversion.run();
  CHECK(snapshot(conversion.output) == expected);
}

TEST_CASE("work that was damaged or lost while the conversion was stopped is made again") {
  test::Conversion conversion(test::small_kimi_linear());
  conversion.stop_part_way();
  for (const char* file : {"trunk.bin", "codebooks.bin", "experts-L2.bin"})
    test::flip_bit(conversion.output / file, 100);
  fs::remove(conversion.output / "experts-L1.bin");
  CHECK(conversion.run().resumed);
  CHECK(snapshot(conversion.output) == conversion.expected());
}

TEST_CASE("damaged work whose shard is gone is named, and nothing more is deleted until the shard is back") {
  const auto fake = test::small_k3();
  test::Conversion conversion(fake);
  const auto expected = conversion.expected();
  conversion.options.reclaim = true;
  conversion.stop_part_way();
  const std::string file = GENERATE("trunk.bin", "codebooks.bin", "experts-L1.bin");
  test::flip_bit(conversion.output / file, 100);
  const auto before = snapshot(conversion.source);
  CHECK_THROWS_WITH(conversion.run(), mentions(file + " is damaged, and --reclaim has deleted"));
  CHECK(snapshot(conversion.source) == before);
  fake.write(conversion.source);
  CHECK(conversion.run().resumed);
  CHECK(snapshot(conversion.output) == expected);
}

TEST_CASE("output that does not read back costs no shard and is never published") {
  test::Conversion conversion(test::small_k3());
  const auto expected = conversion.expected();
  Options damaging = conversion.options;
  damaging.reclaim = GENERATE(true, false);
  bool damaged = false;
  damaging.on_progress = [&](Phase, std::uint64_t, std::uint64_t) {
    if (!fs::exists(conversion.output / "experts-L1.bin") || std::exchange(damaged, true)) return;
    test::flip_bit(conversion.output / "codebooks.bin", 100);
  };
  CHECK_THROWS_WITH(convert(damaging), mentions("codebooks.bin does not read back"));
  CHECK(!fs::exists(conversion.output / "manifest.json"));
  CHECK(fs::exists(conversion.source / "model-00002-of-000006.safetensors"));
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

TEST_CASE("journals of both versions are read, and a later one is refused") {
  const Journal first = parse_journal(test::read_bytes(test::data_dir() / "convert-journal-v1.json"), "journal");
  CHECK(first.steps_done == 4);
  CHECK(first.shards.size() == 1);
  CHECK(first.default_widths == model::Widths{3, 4});

  std::string text = test::read_bytes(test::data_dir() / "convert-journal-v2.json");
  const Journal second = parse_journal(text, "journal");
  CHECK(second.output_crcs.size() == second.steps_done);
  CHECK(second.origin.commit == "abc123");
  CHECK(format_journal(second) == text);
  CHECK_THROWS_WITH(parse_journal(text.replace(text.find("\"version\":2"), 11, "\"version\":3"), "journal"),
                    mentions("another release"));
}

// tests/data/unfinished-v1 is what `convert source out --reclaim` of release 0.1.0 left after the first of two layers.
// Its two reclaimed shards are so small that the openings kept of them are all of them.
TEST_CASE("the command that began a conversion with a journal of version 1 finishes it, at the widths of that time") {
  const test::TempDir root;
  fs::copy(test::data_dir() / "unfinished-v1", root.path(), fs::copy_options::recursive);
  const auto put_back = [&](const fs::path& source) {
    for (const std::string shard : {"trunk.safetensors", "experts-0.safetensors"}) {
      fs::copy(root / "out" / ".waste-convert" / (shard + ".opening"), source / shard);
    }
  };
  fs::copy(root / "source", root / "whole");
  put_back(root / "whole");
  convert({.source = root / "whole",
           .output = root / "expected",
           .format = kernels::ExpertFormat::nibble(3),
           .trunk_bits = 4,
           .calibration = {Calibration::Source::none},
           .rotation = false});

  std::string notes;
  Options same{.source = root / "source", .output = root / "out", .reclaim = true};
  same.on_note = [&](std::string_view line) { notes += line; };
  const auto stop_once = [&] {
    std::stop_source stop;
    Options stopping = same;
    stopping.stop = stop.get_token();
    stopping.on_progress = [&](Phase phase, std::uint64_t, std::uint64_t) {
      if (phase == Phase::experts) stop.request_stop();
    };
    CHECK_THROWS_WITH(convert(stopping), mentions("stopped"));
  };
  std::vector<std::string> unchecked;
  SECTION("as it was left, or stopped once more") {
    if (GENERATE(false, true)) stop_once();
    CHECK(forecast(same).reclaim.empty());
    CHECK_THAT(notes, mentions("no more shards are deleted") && mentions("put the reclaimed shards back"));
    unchecked = {"trunk.safetensors", "experts-0.safetensors"};
  }
  SECTION("with plausible damage, which is found once its shard is back") {
    test::flip_bit(root / "out" / GENERATE("trunk.bin", "codebooks.bin"), 100);
    if (GENERATE(false, true)) stop_once();
    put_back(root / "source");
  }
  SECTION("with plausible damage to what still has its shard") {
    test::flip_bit(root / "out" / "trunk.bin", 100);
    fs::copy(root / "whole" / "trunk.safetensors", root / "source");
    unchecked = {"experts-0.safetensors"};
  }
  SECTION("with a lost write in what has no checksum") {
    const std::string file = GENERATE("trunk.bin", "codebooks.bin");
    test::write_bytes(root / "out" / file, test::read_bytes(root / "out" / file).replace(0, 512, 512, '\0'));
    const auto shards = snapshot(root / "source");
    CHECK_THROWS_WITH(convert(same), mentions(file + " is damaged"));
    CHECK(snapshot(root / "source") == shards);
    put_back(root / "source");
  }
  SECTION("damaged") {
    test::flip_bit(root / "out" / "experts-L0.bin", 100);
    CHECK_THROWS_WITH(convert(same), mentions("experts-L0.bin is damaged"));
    test::flip_bit(root / "out" / "trunk.bin", 100);
    put_back(root / "source");
  }
  const Report report = convert(same);
  CHECK(report.resumed);
  CHECK(report.unchecked == unchecked);
  CHECK(fs::exists(root / "source" / "experts-1.safetensors") == !unchecked.empty());
  CHECK(snapshot(root / "out") == snapshot(root / "expected"));
}

TEST_CASE("of unchecked work from several shards, the tensors whose shards remain are compared with them") {
  test::Conversion conversion(test::small_kimi_linear());
  conversion.options.step_weights = 1 << 20;
  const auto expected = conversion.expected();
  conversion.stop_part_way();
  const fs::path work = conversion.output / ".waste-convert";
  Journal journal = parse_journal(test::read_bytes(work / "journal.json"), "journal");
  journal.output_crcs.clear();
  test::write_bytes(work / "journal.json", format_journal(journal));
  const auto fake = test::small_kimi_linear();
  const std::string gone = fake.tensors.at("model.layers.1.input_layernorm.weight").shard;
  REQUIRE(gone != fake.tensors.at("model.embed_tokens.weight").shard);
  fs::rename(conversion.source / gone, work / (gone + ".opening"));
  test::flip_bit(conversion.output / "trunk.bin", 10);

  conversion.options.reclaim = true;
  const auto shards = snapshot(conversion.source);
  CHECK(conversion.run().unchecked == std::vector{gone});
  CHECK(snapshot(conversion.source) == shards);
  CHECK(snapshot(conversion.output) == expected);
}

}  // namespace
}  // namespace waste::convert
