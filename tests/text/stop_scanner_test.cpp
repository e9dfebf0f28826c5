#include "text/stop_scanner.hpp"

#include "tests/helpers/catch.hpp"

namespace waste::test {
namespace {

TEST_CASE("a character split across tokens is released whole") {
  text::StopScanner scanner;
  CHECK(scanner.feed("a\xF0\x9F") == "a");
  CHECK(scanner.feed("\xA6").empty());
  CHECK(scanner.feed("\x89\xE5") == "🦉");
  CHECK(scanner.flush() == "\uFFFD");
}

TEST_CASE("invalid sequences become one replacement character each") {
  CHECK(repair_utf8("\xE5\xA5x\xC0\xAF\xED\xA0\x80") == "\uFFFDx\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
  CHECK_FALSE(is_valid_utf8("\xF4\x90\x80\x80"));
}

TEST_CASE("no part of a stop string is released, wherever tokens end") {
  const std::string_view reply = "aa好aa好b and more";
  for (std::size_t step = 1; step <= reply.size(); ++step) {
    text::StopScanner scanner({"", "a好b and", "好b"});
    std::string shown;
    for (std::size_t at = 0; at < reply.size(); at += step) shown += scanner.feed(reply.substr(at, step));
    shown += scanner.flush();
    CHECK(shown == "aa好aa");
    CHECK(scanner.match() == "好b");
  }
}

TEST_CASE("what only began like a stop string is released in the end") {
  text::StopScanner scanner({"END"});
  CHECK(scanner.feed("THE EN") == "THE ");
  CHECK(scanner.feed("TIRE") == "ENTIR");
  CHECK(scanner.flush() == "E");
  CHECK_FALSE(scanner.stopped());
}

}  // namespace
}  // namespace waste::test
