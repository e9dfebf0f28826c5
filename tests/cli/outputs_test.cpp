// The files that a command writes replace only their own kind.

#include "tests/cli/fixtures.hpp"

namespace waste::test {
namespace {

/// Each is followed by the file's name.
std::vector<Arguments> writing_commands(const std::string& model) {
  const Arguments run{"run", model, "hi", "-n", "2", "--ignore-end"};
  return {run + Arguments{"--stats-json"},
          run + Arguments{"--trace"},
          run + Arguments{"--learn", "--usage"},
          {"eval", model, "hi", "--logits-out"}};
}

}  // namespace

TEST_CASE("an output of another kind is refused before the work, through a link too") {
  const TinyModel model;
  const TempDir dir;
  write_bytes(dir / "notes.txt", std::string(2176, 'A'));  // the size of two rows of logits, and 12.08 as floats
  write_bytes(dir / "mine.json", R"({"stages": 3})");
  std::filesystem::create_symlink(model / "trunk.bin", dir / "link");
  for (const std::filesystem::path& file : {dir / "notes.txt", dir / "mine.json", dir / "link"}) {
    const std::string before = read_bytes(file);
    for (const Arguments& command : writing_commands(model.path())) {
      const Outcome outcome = waste_pipe(command + Arguments{file});
      CHECK(outcome.code == 1);
      CHECK(outcome.out.empty());
      CHECK_THAT(outcome.err, mentions(file.string() + " exists and is not"));
    }
    CHECK_THAT(waste_pipe({"chat", model.path()}, "/save " + file.string()).err, mentions("not a saved conversation"));
    CHECK(read_bytes(file) == before);
  }
}

TEST_CASE("an output replaces an empty file, and then its own earlier result") {
  const TempDir dir;
  for (const Arguments& command : writing_commands(shared_model())) {
    write_bytes(dir / "out", "");
    output_of(command + Arguments{dir / "out"});
    output_of(command + Arguments{dir / "out"});
    CHECK(file_size(dir / "out") > 0);
  }
  const std::string save = "/save " + (dir / "saved").string() + "\n";
  CHECK_THAT(waste_pipe({"chat", shared_model(), "-n", "1"}, save + "hi\n" + save).err, mentions("saved 2 messages"));
}

TEST_CASE("an output may be standard output") {
  for (const char* name : {"/dev/stdout", "-"}) {
    const std::string out =
        output_of({"run", shared_model(), "--ids", "1", "-n", "1", "--stats-json", name, "--trace", name});
    CHECK_THAT(out, mentions("\"prompt_tokens\"") && mentions("\"traceEvents\""));
  }
}

TEST_CASE("an output cannot be an input, or another output") {
  const TempDir dir;
  const Arguments run{"run", shared_model(), "hi", "-n", "1", "--stats-json", dir / "stats"};
  check_refused(run + Arguments{"--trace", dir / "." / "stats"}, 2, "which is also --trace");
  output_of(run);
  std::filesystem::create_symlink("stats", dir / "link");
  check_refused(run + Arguments{"--file", dir / "link"}, 2, "which is also --file");
}

}  // namespace waste::test
