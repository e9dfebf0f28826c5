#include "io/paths.hpp"

#ifdef _WIN32
#include <aclapi.h>
#endif

#include <array>
#include <cerrno>

#include "io/atomic_file.hpp"
#include "io/descriptor.hpp"
#include "io/file.hpp"
#include "io/host.hpp"
#include "io/links.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::io {
namespace {

TEST_CASE("a path may have spaces and any script, and its bytes are kept as they are") {
  const test::TempDir directory;
  const std::string name = "my модель 模型 🙂.bin";
  const std::string bytes("a\r\nb\n\x1a\0c", 8);
  write_file_atomically(directory / name, "old");
  write_file_atomically(directory / name, bytes);
  CHECK(read_whole(directory / name, 100) == bytes);
  CHECK(test::read_bytes(directory / name) == bytes);
  CHECK(File(directory / name).size() == bytes.size());
  for (const auto& entry : std::filesystem::directory_iterator(directory.path())) {
    CHECK(entry.path().filename().string() == name);
  }
  CHECK(delete_file(directory / name));
  CHECK_THROWS_WITH(File(directory / name), mentions(name + ": No such file"));
  CHECK_THROWS_WITH(read_whole(directory.path(), 100), mentions("Is a directory"));
}

TEST_CASE("a file that is not committed leaves the old one, and nothing else") {
  const test::TempDir directory;
  write_file_atomically(directory / "kept", "old");
  AtomicFile(directory / "kept", AtomicFile::Readers::owner).write(std::as_bytes(std::span("new")));
  CHECK(test::read_bytes(directory / "kept") == "old");
  CHECK(is_own_file(directory / "kept"));
  CHECK_FALSE(is_own_file(directory.path()));
  CHECK(delete_file(directory / "kept"));
  CHECK(std::filesystem::is_empty(directory.path()));
}

#ifdef _WIN32
TEST_CASE("a private file grants nothing to any group of users") {
  const test::TempDir directory;
  const std::filesystem::path path = directory / "private";
  AtomicFile(path, AtomicFile::Readers::owner).commit();
  ACL* list = nullptr;
  PSECURITY_DESCRIPTOR security = nullptr;
  REQUIRE(GetNamedSecurityInfoW(path.c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr, &list,
                                nullptr, &security) == ERROR_SUCCESS);
  REQUIRE((list != nullptr && list->AceCount > 0));
  for (DWORD index = 0; index < list->AceCount; ++index) {
    void* entry = nullptr;
    REQUIRE(GetAce(list, index, &entry) != FALSE);
    for (const auto group : {WinWorldSid, WinBuiltinUsersSid, WinAuthenticatedUserSid}) {
      CHECK(IsWellKnownSid(&static_cast<ACCESS_ALLOWED_ACE*>(entry)->SidStart, group) == FALSE);
    }
  }
  LocalFree(security);
}
#endif

TEST_CASE("a file is written and read past 4 GiB, and synced through any descriptor") {
  const test::TempDir directory;
  constexpr std::uint64_t far_offset = (std::uint64_t{1} << 32) + 5;
  const File file(directory / "sparse", File::Access::update);
  file.write(far_offset, std::as_bytes(std::span("abc", 3)));
  CHECK(file.size() == far_offset + 3);
  CHECK(std::filesystem::file_size(file.path()) == far_offset + 3);
  std::array<char, 3> back{};
  File(file.path(), File::Access::direct).read(far_offset, std::as_writable_bytes(std::span(back)));
  CHECK(std::string_view(back.data(), back.size()) == "abc");
  file.resize(7);
  CHECK(file.size() == 7);
  CHECK_NOTHROW(File(file.path()).sync());
}

TEST_CASE("a directory's lock keeps others out, under any name, until it is closed") {
  const test::TempDir directory;
  std::filesystem::create_directory(directory / "one");
  const int lock = lock_directory(directory / "one");
  REQUIRE(lock >= 0);
  std::filesystem::rename(directory / "one", directory / "two");
  const int refused = lock_directory(directory / "two");
  const int reason = errno;
  CHECK(refused == -1);
  CHECK(reason == EWOULDBLOCK);
  close_descriptor(lock);
  const int next = lock_directory(directory / "two");
  CHECK(next >= 0);
  close_descriptor(next);
}

TEST_CASE("a temporary directory is new, writable, and on a drive with room") {
  const std::filesystem::path made = make_temporary_directory("waste-test-");
  CHECK(may_write(made));
  CHECK(free_bytes(made).value_or(0) > 0);
  CHECK(path_status(made)->drive == path_status(made.parent_path())->drive);
  CHECK_FALSE(path_status(made)->is_same_file(*path_status(made.parent_path())));
  CHECK(delete_empty_directory(made));
  CHECK_FALSE(may_write(made));
}

TEST_CASE("a name is told from what it leads to") {
  const test::TempDir directory;
  const std::filesystem::path file = directory / "файл";
  CHECK_FALSE(has_entry(file));
  CHECK_FALSE(has_entry(directory / "hf:owner/name"));
  CHECK(real_path(file).empty());
  test::write_bytes(file, "a");
  CHECK(entry_type(file) == std::filesystem::file_type::regular);
  CHECK(link_target(file).empty());
  CHECK(real_path(directory / "." / "файл") == real_path(directory.path()) / "файл");
  if (!makes_links()) return;

  REQUIRE(make_symbolic_link("файл", directory / "link"));
  CHECK(link_target(directory / "link") == "файл");
  CHECK(real_path(directory / "link") == real_path(file));
  REQUIRE(delete_file(file));
  CHECK(is_link(directory / "link"));
  CHECK(real_path(directory / "link").empty());
}

TEST_CASE("a path in the environment may have any script") {
  test::set_variable("WASTE_TEST_PATH", "模型 é");
  CHECK(path_in_variable("WASTE_TEST_PATH") == "模型 é");
  test::set_variable("WASTE_TEST_PATH", {});
  CHECK(path_in_variable("WASTE_TEST_PATH").empty());
}

TEST_CASE("only an address in 127/8 is a loopback address") {
  CHECK(is_loopback_address("127.0.0.2"));
  for (const char* other : {"128.0.0.1", "127.0.0.256", "127.example.com", ""}) CHECK_FALSE(is_loopback_address(other));
}

}  // namespace
}  // namespace waste::io
