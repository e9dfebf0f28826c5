#include <sys/resource.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include <random>

#include "io/atomic_file.hpp"
#include "support/checksum.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/sizes.hpp"
#include "support/text_file.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {

using namespace std::string_literals;

TEST_CASE("sizes are read as people write them") {
  for (const char* text : {"8G", "8GB", "8GiB", "8g", "8 gb", "8192M", "8589934592", "8589934592B"})
    CHECK(parse_size(text) == 8 * gib);
  CHECK(parse_size("1.5g") == 1536 * mib);
  CHECK(parse_size(".5K") == 512);
  CHECK(parse_size("1T") == 1024 * gib);
  for (const char* text : {"", "G", "-1G", "1.2.3", ".", "1e3", "8X", "8GG", "inf", "1,5G", "99999999999T"})
    CHECK_FALSE(parse_size(text));
  CHECK(format_size(1536 * mib) == "1.5 GiB");
  CHECK(format_size(12) == "12 bytes");
}

TEST_CASE("text is the same however an editor saved it") {
  const std::string clean = "ab\né🦉";
  CHECK(decode_text("\xEF\xBB\xBF"
                    "ab\r\né🦉",
                    "f") == clean);
  CHECK(decode_text("\xFF\xFE"
                    "a\0b\0\r\0\n\0\xE9\0\x3E\xD8\x89\xDD"s,
                    "f") == clean);
  CHECK(decode_text("\xFF\xFE\0\0\x89\xF9\x01\0"s, "f") == "🦉");
  CHECK(decode_text("ab\ré🦉", "f") == clean);
  CHECK(decode_text("+/v8 is base64", "f") == "+/v8 is base64");
  CHECK_THROWS_WITH(decode_text("a\0b\0\n\0\xE9\0"s, "bare.txt"), mentions("bare.txt") && mentions("UTF-16 without"));
  CHECK_THROWS_WITH(decode_text("a\nb\n\0c"s, "f"), mentions("NUL") && mentions("line 3"));
  CHECK(decode_text("\xFE\xFF\0a\0b\0\n\0\xE9\xD8\x3E\xDD\x89"s, "f") == clean);
  CHECK_THROWS_WITH(decode_text("one\ncaf\xE9", "latin.txt"), mentions("latin.txt") && mentions("line 2"));
  CHECK_THROWS_WITH(decode_text("\xFF\xFE"
                                "a\0\x3E\xD8"s,
                                "cut.txt"),
                    mentions("cut.txt"));
}

TEST_CASE("text that arrives a byte at a time is the same") {
  const std::string bytes = GENERATE("\xFE\xFF\0a\0\n\xD8\x3E\xDD\x89"s, "\xEF\xBB\xBF\x61\n🦉"s, "a\n🦉"s);
  Transcoder transcoder("f");
  std::string text;
  for (const char byte : bytes) text += transcoder.feed({byte}, false);
  CHECK(text + transcoder.feed({}, true) == "a\n🦉");
}

TEST_CASE("a checkpoint's text is UTF-8") {
  CHECK(decode_model_text("\xEF\xBB\xBF{}\r\n", "config.json") == "{}\n");
  CHECK_THROWS_WITH(decode_model_text("\xFF\xFE{\0}\0"s, "config.json"), mentions("config.json is UTF-16"));
}

TEST_CASE("JSON that is broken, deep or large is refused by name") {
  CHECK_THROWS_WITH(parse_json("{\n\"a\": 1,\n}", "c.json"), mentions("c.json") && mentions("line 3"));
  CHECK_THROWS_WITH(parse_json(std::string(100000, '['), "c.json"), mentions("nests deeper"));
  CHECK(parse_json('"' + std::string(100, '[') + "\\\"[\"", "c.json").is_string());
  const TempDir dir;
  write_bytes(dir / "big.json", "[1, 2, 3]");
  CHECK_THROWS_WITH(read_json_file(dir / "big.json", 8), mentions("big.json") && mentions("limit"));
  CHECK_THROWS_WITH(read_file(dir.path(), 1 << 20), mentions("directory"));
}

TEST_CASE("only bare names stay inside a directory") {
  CHECK(is_bare_name("experts-L1.bin"));
  for (const std::string& name : {""s, ".."s, "../x"s, "/etc/passwd"s, "a\\b"s, "a\0b"s})
    CHECK_FALSE(is_bare_name(name));
}

TEST_CASE("a checksum can be continued") {
  const auto bytes = std::as_bytes(std::span("123456789", 9));
  CHECK(crc32(bytes.subspan(4), crc32({}, crc32(bytes.first(4)))) == 0xCBF43926);
}

TEST_CASE("a long checksum equals that of the same bytes in short pieces, at any length and alignment") {
  std::mt19937 random(1);
  std::vector<std::byte> noise(20000);
  for (std::byte& byte : noise) byte = static_cast<std::byte>(random());
  for (int trial = 0; trial < 50; ++trial) {
    const auto bytes = std::span(noise).subspan(random() % 64, 4096 + random() % 15000);
    const auto before = static_cast<std::uint32_t>(trial == 0 ? 0 : random());
    std::uint32_t expected = before;
    for (std::size_t at = 0; at < bytes.size(); at += 100) {
      expected = crc32(bytes.subspan(at, std::min<std::size_t>(100, bytes.size() - at)), expected);
    }
    CHECK(crc32(bytes, before) == expected);
  }
}

TEST_CASE("a write that fails at any point leaves the old file and nothing else") {
  const TempDir dir;
  io::write_file_atomically(dir / "file", "old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (rlim_t room = 0; room < 8; ++room) {
    const rlimit limit{room, before.rlim_max};
    std::string error;
    setrlimit(RLIMIT_FSIZE, &limit);
    try {
      io::write_file_atomically(dir / "file", "new text");
    } catch (const std::exception& thrown) {
      error = thrown.what();
    }
    setrlimit(RLIMIT_FSIZE, &before);
    CHECK_THAT(error, mentions("cannot write") && mentions("File too large"));
    CHECK(read_bytes(dir / "file") == "old");
    CHECK(std::distance(std::filesystem::directory_iterator(dir.path()), {}) == 1);
  }
  std::signal(SIGXFSZ, handler);
}

}  // namespace waste::test
