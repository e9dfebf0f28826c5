#include <unistd.h>

#include <algorithm>

#include "convert/container_files.hpp"
#include "tests/convert/conversion.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/skip.hpp"

namespace waste::convert {
namespace {

namespace fs = std::filesystem;

TEST_CASE("a finished container is replaced only by --force, which keeps all that is the user's") {
  test::Conversion conversion(test::small_k3());
  conversion.run();
  std::vector<std::string> own{"notes.txt", "usage.waste", "experts-L1.backup.bin", "chat.json.old.tmp",
                               "more/trunk.bin"};
  fs::create_directory(conversion.output / "more");
  for (const std::string& file : own) test::write_bytes(conversion.output / file, "mine");
  fs::create_symlink("notes.txt", conversion.output / "link");
  own.insert(own.end(), {"more", "link"});
  SECTION("with the chat.json that convert wrote") {}
  SECTION("with one written by hand") {
    test::write_bytes(conversion.output / own.emplace_back("chat.json"), R"({"user": ["a", "b"], "open": "c"})");
  }
  const auto before = test::snapshot(conversion.output);
  CHECK_THROWS_WITH(conversion.run(), mentions("already a finished container"));

  conversion.options.force = true;
  conversion.options.source = (conversion.root / "other").string();
  CHECK_THROWS_WITH(conversion.run(), mentions("other is not a directory"));
  CHECK(test::snapshot(conversion.output) == before);

  GENERATE(test::small_granite, test::small_kimi_linear)().write(conversion.options.source);
  conversion.run();
  auto expected = conversion.expected();
  for (const std::string& file : own) expected[file] = before.at(file);
  const auto after = test::snapshot(conversion.output);
  if (own.back() == "chat.json") expected["manifest.json"] = after.at("manifest.json");  // it seals the stock one only
  CHECK(after == expected);
  CHECK(fs::is_symlink(conversion.output / "link"));
}

TEST_CASE("--force keeps a copy of a template that the user put there") {
  test::Conversion conversion(test::small_k3());
  conversion.run();
  test::write_bytes(conversion.output / "chat_template.jinja", "mine");
  conversion.options.force = true;
  conversion.run();
  auto expected = conversion.expected();
  expected["chat_template.jinja.old"] = test::snapshot(conversion.output).at("chat_template.jinja.old");
  CHECK(test::snapshot(conversion.output) == expected);
  CHECK(test::read_bytes(conversion.output / "chat_template.jinja.old") == "mine");
}

TEST_CASE("--force mends a container that has lost its trunk, and does not take a damaged chat.json for the user's") {
  test::Conversion conversion(test::small_kimi_linear());
  conversion.run();
  const auto sound = test::snapshot(conversion.output);
  fs::remove(conversion.output / "trunk.bin");
  test::flip_bit(conversion.output / "chat.json", 8);
  conversion.options.force = true;
  CHECK_THROWS_WITH(conversion.run(), mentions("chat.json is damaged"));
  fs::remove(conversion.output / "chat.json");
  conversion.run();
  CHECK(test::snapshot(conversion.output) == sound);
}

TEST_CASE("a replacement that is stopped leaves the old container, and can be begun again with other options") {
  test::Conversion conversion(test::small_kimi_linear());
  conversion.run();
  const auto old = test::snapshot(conversion.output);
  conversion.options.force = true;
  conversion.options.trunk_bits = 8;
  conversion.stop_part_way();
  CHECK(std::ranges::includes(test::snapshot(conversion.output), old));

  conversion.options.force = false;
  CHECK_THROWS_WITH(conversion.run(), mentions("use --force to replace it"));
  conversion.options.force = true;
  conversion.options.trunk_bits = 3;
  CHECK(!conversion.run().resumed);
  CHECK(test::snapshot(conversion.output) == conversion.expected());
}

TEST_CASE("a bank that links to another drive stays on that drive, and the file that it linked to is spared",
          "[tmpfs]") {
  test::Conversion conversion(test::small_kimi_linear());
  std::string drive = "/dev/shm/waste-test-XXXXXX";
  if (on_same_drive("/dev/shm", conversion.root.path()) || ::mkdtemp(drive.data()) == nullptr) {
    return test::skip("there is no second filesystem to write to");
  }
  conversion.run();
  const fs::path bank = conversion.output / "experts-L1.bin";
  const std::string old = test::read_bytes(bank);
  test::write_bytes(drive + "/bank", old);
  fs::remove(bank);
  fs::create_symlink(drive + "/bank", bank);

  conversion.options.force = true;
  conversion.options.trunk_bits = 8;
  conversion.stop_part_way();
  conversion.options.format = kernels::ExpertFormat::nibble(3);
  const auto expected = conversion.expected();
  std::string notes;
  conversion.options.on_note = [&](std::string_view line) { notes += line; };
  conversion.run();
  CHECK(test::snapshot(conversion.output) == expected);
  CHECK(fs::read_symlink(bank).parent_path() == drive);
  CHECK(test::read_bytes(drive + "/bank") == old);
  CHECK(list_names(drive).size() == 2);
  CHECK_THAT(notes, mentions("no longer links to " + drive + "/bank"));
  fs::remove_all(drive);
}

TEST_CASE("a container may lie inside its checkpoint or around it, but not in the same directory") {
  const auto fake = test::small_granite();
  test::Conversion conversion(fake);
  const auto checkpoint = test::snapshot(conversion.source);
  conversion.options.force = true;
  conversion.options.output = conversion.source / "inside";
  conversion.run();
  conversion.run();
  CHECK(std::ranges::includes(test::snapshot(conversion.source), checkpoint));

  const fs::path container = conversion.options.output;
  fake.write(container / "weights");
  conversion.options.source = (container / "weights").string();
  conversion.run();
  CHECK(test::snapshot(container / "weights") == checkpoint);

  fake.write(container);
  fake.write(container / ".waste-convert" / "weights");
  const auto before = test::snapshot(container);
  conversion.options.source = (container / ".").string();
  CHECK_THROWS_WITH(conversion.run(), mentions("is the checkpoint itself"));
  conversion.options.source = (container / ".waste-convert" / "weights").string();
  CHECK_THROWS_WITH(conversion.run(), mentions("work folder"));
  CHECK(test::snapshot(container) == before);
}

}  // namespace
}  // namespace waste::convert
