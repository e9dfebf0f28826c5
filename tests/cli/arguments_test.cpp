#include "cli/commands/command.hpp"
#include "tests/cli/fixtures.hpp"

namespace waste::test {

TEST_CASE("wrong usage exits with 2 and one line that names the cause") {
  const Arguments run{"run", shared_model(), "hi"};
  check_refused({"walk"}, 2, "'walk'");
  check_refused({"run"}, 2, "MODEL");
  check_refused({"run", shared_model()}, 2, "PROMPT is missing or empty");
  check_refused(run + Arguments{"there"}, 2, "'there'");
  check_refused(run + Arguments{"--bugdet", "8G"}, 2, "no option --bugdet");
  check_refused(run + Arguments{"--temp", "--budget", "8G"}, 2, "--temp needs a value");
  CHECK_THAT(waste_pipe(run + Arguments{"-n"}).err, mentions("-n needs a value"));
  check_refused(run + Arguments{"--system=", "x"}, 2, "--system needs a value");
  check_refused(run + Arguments{"-hello"}, 2, "no option -hello");
  check_refused({"run", shared_model(), "caf\xE9"}, 2, "PROMPT is not valid UTF-8 (byte 4 is 0xE9)");
  check_refused(run + Arguments{"--system", "\xE9"}, 2, "--system is not valid UTF-8");
  check_refused(run + Arguments{"--stop", "\xC3"}, 2, "--stop is not valid UTF-8");
  check_refused({"run", shared_model(), "--ids", "1", "--system", "x"}, 2, "leave out --system");
  check_refused({"serve", shared_model(), "--system", "x"}, 2, "from each request");
  check_refused(run + Arguments{"--raw=no"}, 2, "--raw takes no value");
  check_refused(run + Arguments{"--budget", "lots"}, 2, "--budget 'lots'");
  check_refused(run + Arguments{"--isa", "mmx"}, 2, "auto|portable");
  check_refused(run + Arguments{"--ids", "1,2"}, 2, "--ids is the prompt");
  check_refused({"run", shared_model(), "--file", "absent.txt"}, 2, "absent.txt");
  check_refused({"detokenize", shared_model(), "104 x"}, 2, "'x' is not a token id");
  check_refused({"tokenize", shared_model(), "hi", "--serial"}, 2, "no option --serial");
  for (const Arguments& flag : {Arguments{"--ctx", "0"},
                                {"-n", "0"},
                                {"-n", "3x"},
                                {"--temp", "-1"},
                                {"--temp", "nan"},
                                {"--top-p", "0"},
                                {"--top-p", "1.5"},
                                {"--seed", "-1"},
                                {"--io-depth", "0"}}) {
    check_refused(run + flag, 2, "'" + flag[1] + "'");
  }
}

TEST_CASE("a slip in a command or a flag brings the one that was meant") {
  for (const auto& [typed, meant] : {std::pair{"rnu", "run"},
                                     {"serv", "serve"},
                                     {"ls", "list"},
                                     {"show", "info"},
                                     {"tokenise", "tokenize"},
                                     {"Chat", "chat"},
                                     {"model", "models"},
                                     {"hf:a/b", "run hf:a/b"}}) {
    check_refused({typed}, 2, std::string("did you mean ") + meant + '?');
  }
  for (const auto& [typed, meant] : {std::pair{"--bugdet", "--budget"},
                                     {"--bugdet=8G", "--budget"},
                                     {"-budget", "--budget"},
                                     {"--temperature", "--temp"},
                                     {"--top_k", "--top-k"},
                                     {"--context", "--ctx"},
                                     {"--num_ctx", "--ctx"},
                                     {"--hlep", "--help"}}) {
    check_refused({"run", shared_model(), "hi", typed}, 2, std::string("did you mean ") + meant + '?');
  }
  check_refused({"run", shared_model(), "hi", "--zzzzzz"}, 2, "see waste-pipe run --help");
  check_refused({"--budget", "8G", "run"}, 2, "options go after the command");
}

TEST_CASE("no arguments bring the overview, and help begins with examples and the common flags") {
  CHECK(output_of({}) == output_of({"--help"}));
  const std::string help = output_of({"run", "--help"});
  CHECK(help.find("Examples:\n  waste-pipe run ") < help.find("-n, --max-tokens"));
  CHECK(help.find("-n, --max-tokens") < help.find("--budget SIZE"));
  CHECK(help.find("--budget SIZE") < help.find("--top-k"));
  CHECK(help.find("--top-k") < help.find("--io-depth"));
}

TEST_CASE("a count may have k or m") {
  for (const auto& [typed, positions] : {std::pair{"8k", 8192}, {"8K", 8192}, {"1.5k", 1536}, {"1M", 1 << 20}}) {
    CHECK(json_of({"plan", shared_model(), "--no-estimate", "--budget", "2G", "--ctx", typed})["ctx"] == positions);
  }
  CHECK(json_of({"plan", shared_model(), "--no-estimate", "--ctx", "2k", "--batch", "1k"})["batch"] == 1024);
  for (const char* typed : {"k", "8kk", "8G", "-1k", "0k", "9999999m"}) {
    check_refused({"plan", shared_model(), std::string("--ctx=") + typed}, 2, "expected a whole number");
  }
  check_refused({"detokenize", shared_model(), "0k"}, 2, "not a token id");
}

TEST_CASE("- is standard input for every file that is read, and never a directory") {
  const std::string request = R"({"messages": [{"role": "user", "content": "marker"}]})";
  CHECK_THAT(output_of({"prompt", shared_model(), "-"}, request), mentions("marker"));
  CHECK_THAT(output_of({"plan", "-", "--no-estimate"}, tiny_olmoe), mentions("olmoe"));
  const TempDir dir;
  CHECK_THAT(output_of({"synth", "-", dir / "made"}, tiny_olmoe), mentions("olmoe"));
  // The settings do not also become part of the prompt.
  const nlohmann::json stats =
      stats_of({"run", shared_model(), "abc", "--raw", "--ignore-end", "--settings", "-"}, "max-tokens = 3\n");
  CHECK(stats["tokens"] == 3);
  CHECK(stats["prompt_tokens"] == 3);
  check_refused({"run", shared_model(), "-", "--settings", "-"}, 2, "cannot both be standard input");
  check_refused({"synth", "config.json", "-"}, 2, "write ./-");
  check_refused({"run", shared_model(), "hi", "--state-dir", "-"}, 2, "write ./-");
  check_refused({"run", "-", "hi"}, 2, "write ./-");
}

TEST_CASE("a failure exits with 1 and one line that names the cause") {
  const Arguments run{"run", shared_model(), "hi"};
  check_refused({"run", "absent.waste", "hi"}, 1, "absent.waste");
  check_refused({"info", "two\nlines"}, 1, "two lines");
  check_refused(run + Arguments{"--budget", "1M"}, 1, "floor");
  check_refused(run + Arguments{"--raw", "--ctx", "2"}, 1, "raise --ctx");
  check_refused(run + Arguments{"--cpus", "3-1"}, 1, "--cpus '3-1'");
  check_refused(run + Arguments{"--image", "absent.png"}, 1, "absent.png");
  check_refused(run + Arguments{"--stats-json", "absent/stats.json"}, 1, "absent/stats.json");
  check_refused({"run", shared_model(), "--ids", "1,9999"}, 1, "9999");
  check_refused({"detokenize", shared_model(), "9999"}, 1, "9999");
}

TEST_CASE("a damaged container is refused by the file's name") {
  const TinyModel model;
  const Arguments run{"run", model.path(), "hi"};
  const std::filesystem::path bank = model / "experts-L1.bin";
  SECTION("missing") {
    std::filesystem::remove(bank);
    check_refused(run, 1, "experts-L1.bin");
  }
  SECTION("truncated") {
    std::filesystem::resize_file(bank, std::filesystem::file_size(bank) / 2);
    check_refused(run, 1, "experts-L1.bin");
  }
  SECTION("corrupt") {
    std::string bytes = read_bytes(bank);
    for (std::size_t at = 1000; at < bytes.size(); at += 1024) bytes[at] ^= 1;
    write_bytes(bank, bytes);
    check_refused(run + Arguments{"--verify"}, 1, "experts-L1.bin");
    CHECK(waste_pipe(run, "", {.environment = {"WASTE_VERIFY=1"}}).code == 1);
  }
  SECTION("not JSON") {
    write_bytes(model / "manifest.json", "{\"format_version\": ");
    check_refused(run, 1, "manifest.json");
  }
}

TEST_CASE("one of WASTE's flags that a command has no use for is ignored with a note") {
  const Outcome outcome = waste_pipe({"tokenize", shared_model(), "--budget", "8G", "hi", "--learn"});
  CHECK(outcome.code == 0);
  CHECK(outcome.out == "104 105\n");
  CHECK_THAT(outcome.err, mentions("no use for --budget") && mentions("no use for --learn"));
}

TEST_CASE("input that goes unused is reported even with -q") {
  const auto said = [](const Arguments& arguments, std::string_view input = "") {
    return waste_pipe(arguments + Arguments{"-q"}, input).err;
  };
  CHECK_THAT(said({"eval", shared_model(), "hi", "--system", "x"}), mentions("no use for --system"));
  CHECK_THAT(said({"chat", shared_model(), "--file", "x"}), mentions("no use for --file"));
  CHECK_THAT(said({"run", shared_model(), "hi", "-n", "1", "--stop", "a", "--stop", "b"}), mentions("only the last"));
  CHECK_THAT(said({"eval", shared_model(), "--ids", "1"}, "text"), mentions("standard input was left unread"));
  CHECK(said({"eval", shared_model(), "--ids", "1", "--no-stdin", "--temp", "1"}, "text").empty());
}

TEST_CASE("flags go anywhere, and the last of a repeated one wins") {
  CHECK(json_of({"plan", "--ctx", "64", shared_model(), "--ctx=128"})["ctx"] == 128);
}

TEST_CASE("text that resembles the command line's syntax stays text") {
  CHECK(output_of({"tokenize", shared_model(), "--", "--a"}) == "45 45 97\n");
  CHECK(output_of({"tokenize", shared_model(), "[a,b]"}) == "91 97 44 98 93\n");
  CHECK(output_of({"tokenize", shared_model(), "-1"}) == "45 49\n");
  CHECK(output_of({"tokenize", shared_model(), "- a"}) == "45 32 97\n");
  CHECK(output_of({"tokenize", shared_model(), "++"}) == "43 43\n");
  CHECK(output_of({"tokenize", shared_model(), "run"}) == "114 117 110\n");
  CHECK(output_of({"run", shared_model(), "hi", "-n", "1", "--stop=--end"}).ends_with('\n'));
}

TEST_CASE("a variable stands in for a flag that is absent") {
  const Arguments run{"run", shared_model(), "hi", "-n", "4"};
  const Launch launch{.environment = {"WASTE_THREADS=1", "WASTE_DIRECT=0", "WASTE_LOOKAHEAD=0"}};
  const nlohmann::json stats = stats_of(run + Arguments{"--cache", "min"}, "", launch);
  CHECK(stats["threads"] == 1);
  CHECK(stats["direct_io"] == false);
  CHECK(stats["experts_prefetched"] == 0);

  const Launch wrong{.environment = {"WASTE_THREADS=many"}};
  CHECK_THAT(waste_pipe(run, "", wrong).err, mentions("WASTE_THREADS 'many'"));
  CHECK(stats_of(run + Arguments{"--threads", "1"}, "", wrong)["threads"] == 1);
}

TEST_CASE("help and every completion script name each flag of each command") {
  const std::string overview = output_of({"--help"});
  CHECK(output_of({"help", "run"}) == output_of({"run", "-h"}));
  CHECK(output_of({"--version"}) == output_of({"version"}));
  std::vector<std::string> scripts;
  for (const char* shell : {"bash", "zsh", "fish"}) scripts.push_back(output_of({"manual", "--format", shell}));
  for (const cli::CommandEntry& entry : cli::commands()) {
    const std::string name(entry.name);
    const std::string help = output_of({name, "--help"});
    CHECK_THAT(overview, mentions("  " + name + " "));
    CHECK_THAT(help, mentions("Examples:") && mentions("waste-pipe " + name));
    CHECK_THAT(help, !mentions(std::to_string(SIZE_MAX)));
    cli::Flags flags;
    entry.make()->declare(flags);
    for (const cli::Flag& flag : flags.all()) {
      CHECK_THAT(help, mentions(flag.name));
      for (const std::string& script : scripts) CHECK_THAT(script, mentions(flag.name.substr(2)));
    }
  }
}

}  // namespace waste::test
