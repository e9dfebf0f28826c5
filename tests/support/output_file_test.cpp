#include "support/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::test {
namespace {

void write_list(const std::filesystem::path& path, std::string_view bytes) {
  OutputFile file(path, usage_list_kind());
  file.write(bytes);
  file.commit();
}

}  // namespace

TEST_CASE("an output replaces an empty file or one of its kind, and keeps the link that leads there") {
  const TempDir dir;
  std::filesystem::create_symlink("list", dir / "link");
  write_list(dir / "link", "");
  using std::filesystem::perms;
  permissions(dir / "list", perms::owner_read | perms::owner_write);
  write_list(dir / "link", "WUSG 1");
  write_list(dir / "link", "WUSG 2");
  CHECK(is_symlink(dir / "link"));
  CHECK(read_bytes(dir / "list") == "WUSG 2");
  CHECK(status(dir / "list").permissions() == (perms::owner_read | perms::owner_write));
}

TEST_CASE("an output leaves a file of another kind as it is, even one that appears meanwhile") {
  const TempDir dir;
  OutputFile early(dir / "notes", usage_list_kind());
  write_bytes(dir / "notes", "mine");
  CHECK_THROWS_WITH(early.commit(), mentions("notes exists and is not a list of experts"));
  std::filesystem::create_symlink(dir / "notes", dir / "link");
  CHECK_THROWS_WITH(write_list(dir / "link", "WUSG"), mentions("link exists"));
  CHECK(read_bytes(dir / "notes") == "mine");
  CHECK_THROWS_WITH(write_list(dir.path(), "WUSG"), mentions("not an ordinary file"));
  std::filesystem::create_symlink("loop", dir / "loop");
  CHECK_THROWS_WITH(write_list(dir / "loop", "WUSG"), mentions("loop"));
}

TEST_CASE("an output to an open descriptor adds to what is there") {
  const TempDir dir;
  write_bytes(dir / "log", "before ");
  const int log = ::open((dir / "log").c_str(), O_WRONLY | O_APPEND);
  write_list("/dev/fd/" + std::to_string(log), "WUSG");
  ::close(log);
  CHECK(read_bytes(dir / "log") == "before WUSG");
}

}  // namespace waste::test
