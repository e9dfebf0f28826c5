#include "cli/inference/prompts.hpp"
#include "cli/inference/saved_chat.hpp"
#include "tests/cli/fixtures.hpp"
#include "waste/engine.hpp"

namespace waste::test {
namespace {

Arguments brief_chat() { return {"chat", shared_model(), "-n", "6", "--ignore-end", "--batch", "1"}; }

/// What the last line of `input` printed.
std::string last_reply(const std::string& input, const Arguments& more = {}) {
  const std::string out = output_of(brief_chat() + more, input);
  const std::size_t end = out.rfind("\n> ");
  const std::size_t start = out.rfind("> ", end);
  return out.substr(start, end - start);
}

std::vector<Message> saved_messages(const std::filesystem::path& file) {
  Session session{Engine(shared_model(), {.context = 65536})};
  return cli::decode_conversation(session.load(file), "the note");
}

}  // namespace

TEST_CASE("chat answers its first line as run does") {
  const std::string answer = output_of({"run", shared_model(), "/etc", "-n", "6", "--ignore-end", "--batch", "1"});
  CHECK(last_reply("\n/etc\r\n") + '\n' == "> " + answer);
}

TEST_CASE("chat computes a message once") {
  const nlohmann::json stats = stats_of(brief_chat(), std::string(100, 'x') + "\nand?\n");
  CHECK(stats["reused_tokens"] > 100);
}

TEST_CASE("chat keeps the system message through /reset, and nothing else") {
  const TempDir dir;
  const std::string file = dir / "my chat";
  output_of(brief_chat() + Arguments{"--system", "Be brief."}, "one\n/reset\ntwo\n/save '" + file + "'\n");
  const std::vector<Message> messages = saved_messages(file);
  REQUIRE(messages.size() == 3);
  CHECK(messages[0].text == "Be brief.");
  CHECK(messages[1].text == "two");
}

TEST_CASE("chat goes on from a saved conversation without computing it again") {
  const Arguments mode = GENERATE(Arguments{"-n", "1"}, Arguments{"-n", "1", "--raw"});
  const TempDir dir;
  const std::string file = dir / "saved";
  // Noise often replies with bytes that are not text, and such a reply cannot be continued from.
  std::string first = "a\n";
  while (last_reply(first, mode).find("\uFFFD") != std::string::npos) REQUIRE(++first[0] <= 'z');
  const std::string expected = last_reply(first + "/save " + file + "\ntwo\n", mode);
  CHECK(last_reply("other\n/load " + file + "\ntwo\n", mode) == expected);
  CHECK(stats_of(brief_chat() + mode, "/load " + file + "\ntwo\n")["reused_tokens"] >= 1);
}

TEST_CASE("chat keeps a reply's own tokens where its text encodes otherwise") {
  const Tokenizer tokenizer(shared_model());
  const Prompt computed{.tokens = tokenizer.encode_markup("ab<|im_end|>"), .boundaries = {2}};
  const Prompt wanted{.tokens = tokenizer.encode("ab<|im_end|>cd"), .boundaries = {2, 13}};
  const Prompt joined = cli::continuing(tokenizer, computed, wanted);
  CHECK(joined.tokens == std::vector<Token>{'a', 'b', 258, 'c', 'd'});
  CHECK(joined.boundaries == std::vector<std::size_t>{2, 4});
  CHECK(cli::continuing(tokenizer, {.tokens = {'a', 'x'}}, wanted).tokens == wanted.tokens);
}

TEST_CASE("chat keeps the live conversation when a command fails") {
  const TempDir dir;
  const std::string cut = dir / "cut";
  const std::string foreign = dir / "foreign";
  output_of(brief_chat(), "other\n/save " + cut + "\n");
  std::filesystem::resize_file(cut, std::filesystem::file_size(cut) - 9);
  const TinyModel other_model(tiny_olmoe);
  output_of({"chat", other_model.path(), "-n", "2"}, "other\n/save " + foreign + "\n");

  const std::string commands =
      "/load " + cut + "\n/load " + foreign + "\n/save absent/file\n/save\n/image absent.png\n";
  const Outcome outcome = waste_pipe(brief_chat(), "one\n" + commands + "/save " + (dir / "live").string() + "\n");
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.err, mentions(cut) && mentions(foreign) && mentions("absent/file") && mentions("/save needs") &&
                              mentions("absent.png"));
  CHECK(saved_messages(dir / "live").at(0).text == "one");
}

TEST_CASE("chat leaves out a message that outgrows the context") {
  const Arguments small{"--ctx", "64"};
  const std::string input = std::string(64, 'x') + "\nhi\n";
  CHECK_THAT(waste_pipe(brief_chat() + small, input).err, mentions("raise --ctx"));
  CHECK(last_reply(input, small) == last_reply("hi\n"));
}

TEST_CASE("chat skips a line that is far too long, and goes on from the next") {
  Process process(brief_chat() + Arguments{"--ctx", "64"});
  process.send(std::string(300'000, 'x'));
  process.send("\nhi\n");
  const Outcome outcome = process.finish();
  CHECK_THAT(outcome.err, mentions("longer than the context of 64"));
  CHECK(outcome.out.ends_with(last_reply("hi\n") + "\n> \n"));
}

TEST_CASE("chat reads lines as editors save them, and names one that is not text") {
  using namespace std::string_literals;
  const std::string clean = output_of(brief_chat(), "é\nb\n");
  CHECK(output_of(brief_chat(), "\xFF\xFE\xE9\0\r\0\n\0b\0"s) == clean);
  CHECK(output_of(brief_chat(), "\xEF\xBB\xBFé\r\nb\r\n") == clean);
  CHECK(output_of(brief_chat(), "é\rb\r") == clean);
  for (const std::string& line : {"caf\xE9"s, "a\0b"s, "/save a\0b"s}) {
    const Outcome outcome = waste_pipe(brief_chat(), "\n" + line + "\n");
    CHECK(outcome.code == 1);
    CHECK_THAT(outcome.err, mentions("standard input") && mentions("line 2"));
  }
}

TEST_CASE("chat on a terminal refuses typed bytes that are not UTF-8") {
  Process process(brief_chat(), {.terminal = true});
  process.await("\n> ");
  process.send("caf\xE9\n");
  process.await("not valid UTF-8");
  process.await("> ");
  process.send("\x04");
  CHECK(process.finish().code == 0);
}

TEST_CASE("chat says when a loaded conversation has another system message") {
  const TempDir dir;
  const std::string file = dir / "saved";
  output_of(brief_chat() + Arguments{"--system", "A"}, "one\n/save " + file + "\n");
  CHECK(waste_pipe(brief_chat() + Arguments{"-q", "--system", "A"}, "/load " + file).err.empty());
  CHECK_THAT(waste_pipe(brief_chat() + Arguments{"-q", "--system", "B"}, "/load " + file).err, mentions("--system"));
}

TEST_CASE("chat does not load more text and images than its budget has room for") {
  const TempDir dir;
  const std::string file = dir / "saved";
  const std::vector<Message> messages{{"user", std::string(8 << 20, 'x'), {}}};
  Session(Engine(shared_model())).save(file, cli::encode_conversation(messages));
  CHECK_THAT(waste_pipe(brief_chat() + Arguments{"--budget", "90M"}, "/load " + file).err, mentions("raise --budget"));
  CHECK_THAT(waste_pipe(brief_chat(), "/load " + file).err, mentions("loaded 1 messages"));
}

TEST_CASE("chat on a terminal edits lines, and Ctrl-C costs only the line or the rest of the reply") {
  const TempDir dir;
  Process process({"chat", shared_model(), "--ignore-end", "-n", "60000", "--ctx", "65536", "--temp", "9"},
                  {.terminal = true});
  process.await("\n> ");
  process.send("wrong\x03");
  process.send("ello é\x01h\n");
  process.await("\r\n");
  process.await("z");
  process.send("\x03");
  process.send("/save " + (dir / "saved").string() + "\n");
  process.await("saved 2 messages");
  process.await("> ");
  process.send("\x04");
  CHECK(process.finish().code == 0);
  const std::vector<Message> messages = saved_messages(dir / "saved");
  CHECK(messages.at(0).text == "hello é");
  CHECK_THAT(messages.at(1).text, mentions("z"));
}

TEST_CASE("chat's note in a saved session, version 1, is read and written alike") {
  const std::string note = read_bytes(data_dir() / "conversation-v1.note");
  const std::vector<Message> messages = cli::decode_conversation(note, "the note");
  REQUIRE(messages.size() == 2);
  CHECK(messages[0].images.at(0).bytes == "not\na picture");
  CHECK(messages[1].text == "A café.");
  CHECK(cli::encode_conversation(messages) == note);
  CHECK_THROWS_WITH(cli::decode_conversation(note.substr(0, note.size() - 1), "f"), mentions("inside an image"));
  CHECK_THROWS_WITH(cli::decode_conversation("{\"conversation\":2}\n", "f"), mentions("newer"));
  CHECK_THROWS_WITH(cli::decode_conversation("[]\n", "f"), mentions("not saved by"));
}

}  // namespace waste::test
