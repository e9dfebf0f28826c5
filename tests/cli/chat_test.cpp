#include "cli/chat/saved_chat.hpp"
#include "cli/inference/prompts.hpp"
#include "support/strings.hpp"
#include "tests/cli/chat_fixtures.hpp"
#include "waste/engine.hpp"

namespace waste::test {
namespace {

/// What the last line of `input` printed.
std::string last_reply(const std::string& input, const Arguments& more = {}) {
  const std::string out = output_of(brief_chat() + more, input);
  const std::size_t end = out.rfind("\n> ");
  const std::size_t start = out.rfind("> ", end);
  return out.substr(start, end - start);
}

/// The user's messages after `input`.
Arguments sent_in(const std::string& input, const Arguments& more = {}) {
  const TempDir dir;
  output_of(brief_chat() + more, input + "/save " + (dir / "saved").string() + "\n");
  return saved_user_texts(dir / "saved");
}

}  // namespace

TEST_CASE("chat answers its first line as run does") {
  const std::string answer = output_of({"run", shared_model(), "/etc/a", "-n", "6", "--ignore-end", "--batch", "1"});
  CHECK(last_reply("\n/etc/a\r\n") + '\n' == "> " + answer);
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
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, mentions(cut) && mentions(foreign) && mentions("absent/file") && mentions("/save needs") &&
                              mentions("absent.png"));
  CHECK(saved_messages(dir / "live").at(0).text == "one");
}

TEST_CASE("chat leaves out a message that outgrows the context") {
  const Arguments small{"--ctx", "64"};
  const std::string input = std::string(64, 'x') + "\nhi\n";
  const Outcome outcome = waste_pipe(brief_chat() + small, input);
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, mentions("raise --ctx"));
  CHECK(outcome.out.ends_with(last_reply("hi\n") + "\n> \n"));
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
  Session(Engine(shared_model())).save(file, cli::encode_conversation({messages}));
  CHECK_THAT(waste_pipe(brief_chat() + Arguments{"--budget", "90M"}, "/load " + file).err, mentions("raise --budget"));
  CHECK_THAT(waste_pipe(brief_chat(), "/load " + file).err, mentions("loaded 1 messages"));
}

TEST_CASE("a piped chat that could not do all that it was told ends with 1") {
  const std::string line = GENERATE("/save absent/file", "/load absent", "/file absent", "/set temp hot", "/set ctx 9",
                                    "/undo", "/retry", "/reset now", "/nonsense", "\"\"\"never closed");
  const Outcome outcome = waste_pipe(brief_chat(), line + "\n");
  CAPTURE(line, outcome.err);
  CHECK(outcome.code == 1);
  CHECK(waste_pipe(brief_chat() + Arguments{"--stats-json", "-"}, line + "\n").out.find("\"tokens\":0") !=
        std::string::npos);
}

TEST_CASE("a setting that needs a new start says how to go on from there") {
  CHECK_THAT(waste_pipe(brief_chat(), "/set parameter num_ctx 8192\n").err, mentions("--ctx 8192 --load FILE"));
}

TEST_CASE("chat does not save over a conversation that it could not load") {
  const TempDir dir;
  const std::string file = dir / "saved";
  const TinyModel other_model(tiny_olmoe);
  output_of({"chat", other_model.path(), "-n", "2"}, "precious\n/save " + file + "\n");
  const std::string before = read_bytes(file);
  CHECK(waste_pipe(brief_chat(), "/load " + file + "\nmore\n/save " + file + "\n").code == 1);
  CHECK(waste_pipe(brief_chat() + Arguments{"--load", file}, "more\n/save " + file + "\n").code == 1);
  CHECK(read_bytes(file) == before);
}

TEST_CASE("chat --load goes on as /load does") {
  const TempDir dir;
  const std::string file = dir / "saved";
  output_of(brief_chat(), "one\n/save " + file + "\n");
  CHECK(sent_in("two\n", {"--load", file}) == Arguments{"one", "two"});
  check_refused(brief_chat() + Arguments{"--load", "absent"}, 1, "absent");
  check_refused({"run", shared_model(), "hi", "--load", file}, 2, "--load");
}

TEST_CASE("chat sends what stands between triple quotes as one message, and never obeys it") {
  const std::string quotes = "\"\"\"";
  const std::string code = "def f():\n\t" + quotes + "Doc\n\tmore" + quotes + "\n\n/reset";
  CHECK(sent_in(quotes + "\n" + code + "\n" + quotes + "\n" + quotes + "/bye" + quotes + "\n/* c */\n" + quotes + "a" +
                quotes + " b\n") == Arguments{code, "/bye", "/* c */", quotes + "a" + quotes + " b"});
}

TEST_CASE("chat's /help names the commands, and /bye ends it") {
  const nlohmann::json stats = stats_of(brief_chat(), "/help\n/bye\nunread\n");
  CHECK(stats["tokens"] == 0);
  CHECK_THAT(output_of(brief_chat(), "/help\n"), mentions("/file FILE") && mentions("/retry") && mentions("Alt-Enter"));
}

TEST_CASE("chat's /file goes before the next message alone, however the file was saved and named") {
  const TempDir dir;
  write_bytes(dir / "my notes.txt",
              "\xEF\xBB\xBF"
              "one\r\n\ttwo\r\n");
  const std::string name = GENERATE("'@/my notes.txt' ", "@/my\\ notes.txt", "@/my notes.txt");
  CHECK(sent_in("/file " + replace_all(name, "@", dir.path().string()) + "\nWhy?\nAnd?\n") ==
        Arguments{"File my notes.txt:\none\n\ttwo\n\nWhy?", "And?"});
}

TEST_CASE("chat refuses a /file that is too long or is not text, and says when one was never sent") {
  const TempDir dir;
  const auto error_for = [&](std::string_view bytes) {
    write_bytes(dir / "f.txt", bytes);
    return waste_pipe(brief_chat() + Arguments{"--ctx", "64"}, "/file " + (dir / "f.txt").string()).err;
  };
  CHECK_THAT(error_for(std::string(100, 'x')), mentions("f.txt cannot be attached") && mentions("--ctx"));
  CHECK_THAT(error_for("caf\xE9"), mentions("UTF-8"));
  CHECK_THAT(error_for("fine"), mentions("f.txt was not sent"));
}

TEST_CASE("chat's /set and /system act as the flags do") {
  const std::string expected = last_reply("hi\n", {"--temp", "2", "--seed", "7", "-n", "9", "--system", "Be\nbrief."});
  CHECK(expected != last_reply("hi\n"));
  CHECK(last_reply("/set temp 2\n/set seed=7\n/set max_tokens 9\n/system \"\"\"Be\nbrief.\"\"\"\nhi\n") == expected);
  CHECK(
      last_reply(
          "/set parameter temperature 2\n/set --seed 7\n/set n 9\n/set system \"\"\"Be\nbrief.\"\"\"\n/reset\nhi\n") ==
      expected);
  CHECK(last_reply("/system \"\"\nhi\n", {"--system", "A"}) == last_reply("hi\n"));
  CHECK(waste_pipe(brief_chat(), "/set logit-bias 99999=1\nhi\n").out.ends_with(last_reply("hi\n") + "\n> \n"));
  CHECK_THAT(output_of(brief_chat(), "/set temp 2\n/set\n"), mentions("(set to 2)") && mentions("top-p"));
}

TEST_CASE("chat's /retry replaces the last reply, and /undo leaves no trace of the turn") {
  CHECK(last_reply("hi\n/set temp 2\n/set seed 7\n/retry\n") == last_reply("hi\n", {"--temp", "2", "--seed", "7"}));
  CHECK(sent_in("one\ntwo\n/retry\n/undo\nthree\n") == Arguments{"one", "three"});

  const TempDir dir;
  output_of(brief_chat(), "one\nsecret\n/undo\n/save " + (dir / "saved").string() + "\n");
  const Engine engine(shared_model(), {.context = 65536});
  Session session(engine);
  CHECK_THAT(session.load(dir / "saved"), mentions("one") && !mentions("secret"));
  CHECK_THAT(engine.tokenizer().decode(session.content().tokens), !mentions("secret"));
}

TEST_CASE("a full chat drops its oldest turns with a note, and keeps the system message") {
  const TempDir dir;
  std::string input;
  for (int turn = 0; turn < 12; ++turn) input += "message " + std::to_string(turn) + "\n";
  const Outcome outcome = waste_pipe(brief_chat() + Arguments{"--ctx", "200", "--system", "Be brief.", "-q"},
                                     input + "/stats\n/save " + (dir / "saved").string() + "\n");
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.err,
             mentions("no longer sees the oldest") && !mentions("left out") && !mentions("end of the context"));
  CHECK_THAT(outcome.out, mentions("of 200 tokens"));

  const Engine engine(shared_model(), {.context = 65536});
  Session session(engine);
  const cli::Transcript saved = cli::decode_conversation(session.load(dir / "saved"), "the note");
  CHECK(saved.turns() == 12);
  CHECK(saved.turns_dropped > 0);
  CHECK_THAT(engine.tokenizer().decode(session.content().tokens),
             mentions("Be brief.") && mentions("message 10") && mentions("message 11") && !mentions("message 0"));
}

TEST_CASE("a full chat frees half of its context at once, but not by dropping the turn before") {
  const auto to_drop = [](const std::vector<std::size_t>& sizes) {
    cli::Transcript transcript;
    for (const std::size_t size : sizes) transcript.messages.push_back({"user", std::string(size, 'x'), {}});
    return transcript.turns_to_drop(100, 20, [](const Conversation& view) {
      std::size_t total = 0;
      for (const Message& message : view.messages) total += message.text.size();
      return total;
    });
  };
  CHECK(to_drop({20, 20, 20, 20}) == 0);
  CHECK(to_drop({20, 20, 20, 20, 5}) == 2);
  CHECK(to_drop({20, 20, 60}) == 1);
  CHECK(to_drop({20, 20, 90}) == 2);
  CHECK(to_drop({90}) == 0);
}

TEST_CASE("chat's note in a saved session, version 1, is read and written alike") {
  const std::string note = read_bytes(data_dir() / "conversation-v1.note");
  const std::vector<Message> messages = cli::decode_conversation(note, "the note").messages;
  REQUIRE(messages.size() == 2);
  CHECK(messages[0].images.at(0).bytes == "not\na picture");
  CHECK(messages[1].text == "A café.");
  CHECK(cli::encode_conversation({messages}) == note);
  CHECK_THROWS_WITH(cli::decode_conversation(note.substr(0, note.size() - 1), "f"), mentions("inside an image"));
  CHECK_THROWS_WITH(cli::decode_conversation("{\"conversation\":2}\n", "f"), mentions("newer"));
  CHECK_THROWS_WITH(cli::decode_conversation("[]\n", "f"), mentions("not saved by"));
}

}  // namespace waste::test
