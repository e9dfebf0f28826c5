// Where the text of run, eval and tokenize comes from. The model's tokens are bytes, so tokenize shows what arrived.

#include <sys/wait.h>

#include <cstdlib>

#include "cli/input/text_pieces.hpp"
#include "tests/cli/fixtures.hpp"

namespace waste::test {
namespace {

/// Runs `script` in a directory of its own, where `w COMMAND …` is the command on the shared model.
Outcome run_script(const std::string& script) {
  const TempDir dir;
  write_bytes(dir / "script",
              "w() { c=$1; shift; '" + command_path() + "' $c '" + shared_model() + "' \"$@\"; }\n" + script);
  const std::string command = "cd '" + dir.path().string() + "' && sh script </dev/null >out 2>err";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): the shell is under test
  return {WEXITSTATUS(status), read_bytes(dir / "out"), read_bytes(dir / "err")};
}

}  // namespace

TEST_CASE("an instruction, each file and a pipe all reach the model, in that order") {
  const TempDir dir;
  write_bytes(dir / "b", "b\n");
  write_bytes(dir / "c", "c");
  const Arguments parts{shared_model(), "--file", dir / "b", "a", "--file", dir / "c"};
  CHECK(output_of(Arguments{"tokenize"} + parts, "d\n") == "97 10 10 98 10 10 99 10 10 100\n");
  CHECK(output_of(Arguments{"eval"} + parts, "d\n") == output_of({"eval", shared_model(), "a\n\nb\n\nc\n\nd"}));
  const Arguments run{"run", "-n", "4"};
  CHECK(output_of(run + parts, "d\n") == output_of(run + Arguments{shared_model(), "a\n\nb\n\nc\n\nd"}));
  CHECK(output_of({"tokenize", shared_model(), "--file", "-", "--file", dir / "c"}, "d") == "100 10 10 99\n");
  CHECK(output_of({"tokenize", shared_model(), "a", "--no-stdin"}, "d") == "97\n");
  write_bytes(dir / "c", "\n");
  check_refused(Arguments{"tokenize"} + parts, 2, "c is empty");
}

TEST_CASE("a file on standard input is read once, unless a loop is reading it") {
  CHECK(run_script("echo b >f; w tokenize a <f").out == "97 10 10 98\n");
  CHECK(run_script("echo b >f; w tokenize a --file /dev/stdin <f").out == "97 10 10 98\n");
  const Outcome loop = run_script("printf 'a\\nb\\n' >f; while read l; do w tokenize $l -q; done <f");
  CHECK(loop.out == "97\n98\n");
  CHECK_THAT(loop.err, mentions("left unread"));
}

TEST_CASE("an output does not replace the file behind a standard stream") {
  CHECK_THAT(run_script("w run --ids 1 -n 1 --stats-json f >f").err, mentions("which is also standard output"));
  CHECK_THAT(run_script(": >f; w run --ids 1 -n 1 --stats-json f <f").err, mentions("which is also standard input"));
}

TEST_CASE("a loop that reads a pipe is told of --no-stdin, which leaves it its lines") {
  const Outcome taken = run_script("printf 'a\\nb\\n' | while read l; do w tokenize $l -q; done");
  CHECK(taken.out == "97 10 10 98\n");
  CHECK_THAT(taken.err, mentions("--no-stdin"));
  const Outcome left = run_script("printf 'a\\nb\\n' | while read l; do w tokenize $l --no-stdin; done");
  CHECK(left.out == "97\n98\n");
  CHECK(left.err.empty());
}

TEST_CASE("a slow producer is waited for, with a word") {
  const Outcome outcome = run_script("(until grep -q waiting err; do sleep 1; done; echo b) | w tokenize a -q");
  CHECK(outcome.out == "97 10 10 98\n");
}

#ifdef __linux__
TEST_CASE("a caller that leaves its pipe idle gets an answer, and is told why it was slow") {
  Process process({"tokenize", shared_model(), "a", "-q"});
  process.await("97\n");
  const Outcome outcome = process.finish();
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.err, mentions("sent nothing") && mentions("--no-stdin") && mentions("--file -"));
}
#endif

TEST_CASE("endless input is refused at the context's length") {
  for (const char* script : {"yes | w run --ctx 64", "yes | tr -d '\\n' | w run a --ctx 64", "yes | w eval --ctx 64"}) {
    const Outcome outcome = run_script(script);
    CHECK(outcome.code == 1);
    CHECK_THAT(outcome.err, mentions("longer than the context of 64 tokens"));
  }
  check_refused({"run", shared_model(), "--file", "/dev/zero"}, 2, "NUL byte");
  const std::string floor = json_of({"plan", shared_model(), "--no-estimate"})["floor_bytes"].dump();
  CHECK_THAT(run_script("yes | w eval --perplexity - --budget " + floor).err, mentions("leaves of --budget"));
}

TEST_CASE("a prompt that fills the context is not refused early") {
  std::string text;
  for (int i = 0; i < 8; ++i) text += "<|im_end|>";
  CHECK(json_of({"eval", shared_model(), text, "--ctx", "8"})["prompt_tokens"] == 8);
}

TEST_CASE("a long text is cut before a space, or else between characters") {
  const auto first_piece = [](const std::string& text) {
    std::string_view rest = text;
    const std::string piece(cli::take_piece(rest));
    CHECK(piece + std::string(rest) == text);
    return piece;
  };
  const std::string word(70'000, 'x');
  CHECK(first_piece("one two  " + word) == "one two");
  CHECK(first_piece("one\ntwo\n\n" + word) == "one\n");
  std::string owls = "a";
  while (owls.size() < 70'000) owls += "🦉";
  CHECK(first_piece(owls).size() == 65'533);
}

}  // namespace waste::test
