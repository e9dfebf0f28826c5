// The chat in a pseudo-terminal.

#include <csignal>

#include "cli/terminal/history_file.hpp"
#include "cli/terminal/word_wrap.hpp"
#include "tests/cli/chat_fixtures.hpp"

namespace waste::test {
namespace {

std::string pasted(const std::string& text) { return std::string("\x1b[200~").append(text).append("\x1b[201~"); }

class TerminalChat {
 public:
  explicit TerminalChat(const Arguments& arguments = brief_chat(), const Arguments& environment = {})
      : process(without_ignore_end(arguments), {.environment = environment, .terminal = true}) {
    CHECK_THAT(process.await("\n> "), mentions("\x1b[?2004h"));
  }

  /// Sends keys that make one message, and waits for the prompt after its reply.
  void say(const std::string& keys) {
    process.send(keys);
    process.await("was cut");
    process.await("> ");
  }

  /// Ends the chat, and returns the user's messages.
  Arguments finish() {
    process.send("/save " + file().string() + "\r");
    process.await("messages to");
    process.await("> ");
    process.send("\x04");
    process.await("\x1b[?2004l");
    CHECK(process.finish().code == 0);
    return saved_user_texts(file());
  }

  std::filesystem::path file() const { return process.home() / "saved"; }

  Process process;

 private:
  /// So that each reply ends with a line that says that it was cut.
  static Arguments without_ignore_end(Arguments arguments) {
    if (std::ranges::count(arguments, "--temp") == 0) std::erase(arguments, "--ignore-end");
    return arguments;
  }
};

std::string wrapped(std::size_t columns, const Arguments& pieces) {
  cli::WordWrap wrap(columns);
  std::string shown;
  for (const std::string& piece : pieces) shown += wrap.feed(piece);
  return shown += wrap.finish();
}

}  // namespace

TEST_CASE("a paste is one message, with its tabs, whether or not the terminal marks it") {
  TerminalChat chat;
  chat.say(pasted("Fix this:\rdef f():\r\n\treturn 1\r/reset") + " now\r");
  chat.say("Fix this:\rdef f():\r\n\treturn 1\r/reset\r");
  chat.say(pasted("\"\"\"Doc.\"\"\"") + "\r");
  chat.say("a\tb\r");
  CHECK(chat.finish() == Arguments{"Fix this:\ndef f():\n\treturn 1\n/reset now",
                                   "Fix this:\ndef f():\n\treturn 1\n/reset", "\"\"\"Doc.\"\"\"", "a\tb"});
}

TEST_CASE("a message of several lines can be typed, and an earlier line of it edited") {
  TerminalChat chat;
  chat.say("one\x1b\rtwo\x1b[A!\r");
  chat.process.send("\"\"\"first\r");
  chat.process.await("\n");
  chat.say("second\"\"\"\r");
  CHECK(chat.finish() == Arguments{"one!\ntwo", "first\nsecond"});
}

TEST_CASE("a message is drawn again when the window changes its size") {
  TerminalChat chat;
  chat.process.send("one\x1b\rtwo");
  chat.process.await("two");
  chat.process.resize(50);
  chat.process.await("> one");
  chat.say("!\r");
  CHECK(chat.finish() == Arguments{"one\ntwo!"});
}

TEST_CASE("a paste that cannot fit is refused whole, and none of it is obeyed") {
  TerminalChat chat(brief_chat() + Arguments{"--ctx", "64"});
  chat.process.send(pasted(std::string(20'000, 'x') + "\r/bye\r"));
  chat.process.await("longer than the context");
  chat.process.await("> ");
  chat.say("hi\r");
  CHECK(chat.finish() == Arguments{"hi"});
}

TEST_CASE("Ctrl-C costs only the line or the rest of the reply") {
  TerminalChat chat({"chat", shared_model(), "--ignore-end", "-n", "60000", "--ctx", "65536", "--temp", "9"});
  chat.process.send("wrong\x03");
  chat.process.send("ello é\x01h\n");
  chat.process.await("\r\n");
  chat.process.await("z");
  chat.process.send("\x03");
  CHECK(chat.finish() == Arguments{"hello é"});
  CHECK_THAT(saved_messages(chat.file()).at(1).text, mentions("z"));
}

TEST_CASE("typed bytes that are not UTF-8, and an unknown command, are not sent") {
  TerminalChat chat;
  chat.process.send("caf\xE9\n");
  chat.process.await("not valid UTF-8");
  chat.process.await("> ");
  chat.process.send("/hlep\r");
  chat.process.await("no command /hlep");
  CHECK(chat.finish().empty());
}

TEST_CASE("what was typed is there for the next chat, and for its owner alone") {
  const TempDir state;
  const Arguments environment{"XDG_STATE_HOME=" + state.path().string()};
  const std::filesystem::path file = state / "waste-pipe/history.json";
  TerminalChat first(brief_chat(), environment);
  first.say("one\x1b\r\ttwo\r");
  first.say(" unkept\r");
  CHECK(std::filesystem::status(file).permissions() == std::filesystem::perms(0600));

  TerminalChat without(brief_chat() + Arguments{"--history", "off"}, environment);
  without.say("\x1b[Aprivate\r");
  CHECK(without.finish() == Arguments{"private"});
  CHECK(cli::read_history(file) == Arguments{"one\n\ttwo"});

  TerminalChat second(brief_chat(), environment);
  second.say("\x1b[A\r");
  CHECK(second.finish() == Arguments{"one\n\ttwo"});
}

TEST_CASE("a history of version 1 is read, and a file that is none is left alone") {
  CHECK(cli::read_history(data_dir() / "history-v1.json") == Arguments{"A café?", "two\n\tlines"});
  const TempDir dir;
  const std::string bytes = GENERATE("notes", "[]", R"({"chat_history": 2})");
  write_bytes(dir / "history.json", bytes);
  CHECK_THROWS_WITH(cli::add_to_history(dir / "history.json", "hi"), mentions("history.json"));
  CHECK(read_bytes(dir / "history.json") == bytes);
}

TEST_CASE("run with no prompt on a terminal is a chat, whose prompt shows when it fills") {
  TerminalChat chat({"run", shared_model(), "-n", "6", "--ctx", "64"});
  chat.process.send("some twenty letters\r");
  chat.process.await("% full] > ");
  CHECK(chat.finish() == Arguments{"some twenty letters"});
}

TEST_CASE("a signal that ends the chat gives the terminal back") {
  const int signal = GENERATE(SIGTERM, SIGHUP);
  TerminalChat chat;
  ::kill(chat.process.pid(), signal);
  chat.process.await("\x1b[?2004l");
  CHECK(chat.process.finish().code == 128 + signal);
}

TEST_CASE("text is wrapped between words, wherever its pieces were cut, but code is not") {
  CHECK(wrapped(10, {"one two th", "ree four five\n  six"}) == "one two\nthree four\nfive\n  six");
  CHECK(wrapped(10, {"éééé ééééé é"}) == "éééé ééééé\né");
  CHECK(wrapped(6, {"日本語。", "です"}) == "日本\n語。で\nす");
  CHECK(wrapped(10, {"a 0123456789012 b"}) == "a\n0123456789012 b");
  const std::string code = "```py\nprint(one, two, three)\n```\n";
  CHECK(wrapped(10, {code, "one two three"}) == code + "one two\nthree");
  CHECK(wrapped(0, {"one two three "}) == "one two three ");
}

}  // namespace waste::test
