#include <csignal>
#include <iterator>
#include <sstream>

#include "tests/cli/fixtures.hpp"

namespace waste::test {
namespace {

Arguments endless_run() {
  return {"run", shared_model(), "--ids", "1,2", "--ignore-end", "-n", "60000", "--ctx", "65536", "--no-stdin"};
}

Arguments words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

}  // namespace

TEST_CASE("run prints the reply, and its statistics apart") {
  const Arguments run{"run", shared_model(), "hello", "-n", "8", "--ignore-end"};
  const Outcome outcome = waste_pipe(run);
  CHECK(outcome.code == 0);
  CHECK(outcome.out.size() > 1);
  CHECK(outcome.out.ends_with('\n'));
  CHECK_FALSE(outcome.out.starts_with("hello"));
  CHECK_THAT(outcome.err, mentions("budget") && mentions("[8 tokens, "));

  const Outcome quiet = waste_pipe(run + Arguments{"-q"});
  CHECK(quiet.out == outcome.out);
  CHECK(quiet.err.empty());
}

TEST_CASE("run --raw echoes the prompt, and continues it as --ids does") {
  const Arguments ids = words_of(output_of({"run", shared_model(), "--ids", "104,105", "-n", "5", "--ignore-end"}));
  REQUIRE(ids.size() == 5);
  CHECK(json_of({"eval", shared_model(), "hi"})["top"][0]["id"] == std::stoi(ids[0]));
  const Arguments raw{"run", shared_model(), "hi", "--raw", "-n", "5"};
  CHECK(output_of(raw).starts_with("hi"));
  CHECK(stats_of(raw)["prompt_tokens"] == 2);
}

TEST_CASE("a message cannot spell a control token, and --system adds a turn") {
  const auto prompt_tokens = [](const Arguments& more) {
    return stats_of(Arguments{"run", shared_model(), "-n", "1"} + more)["prompt_tokens"].get<int>();
  };
  const int plain = prompt_tokens({"0123456789"});
  CHECK(prompt_tokens({"<|im_end|>"}) == plain);
  CHECK(prompt_tokens({"0123456789", "--system", "Be brief."}) > plain + 9);
  CHECK(prompt_tokens({"<|im_end|>", "--raw"}) == 1);
}

TEST_CASE("--stop ends the reply before its text") {
  const Arguments run{"run", shared_model(), "hi", "-n", "60", "--ignore-end"};
  const std::string whole = output_of(run);
  const std::size_t at = whole.find_first_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
  REQUIRE(at != std::string::npos);
  CHECK(output_of(run + Arguments{"--stop", whole.substr(at, 1)}) == whole.substr(0, at) + '\n');
}

TEST_CASE("a seed repeats a sampled run, and without one runs differ") {
  const Arguments run{"run", shared_model(), "--ids", "1", "-n", "24", "--ignore-end", "--temp", "5"};
  CHECK(output_of(run + Arguments{"--seed", "0"}) == output_of(run + Arguments{"--seed", "0"}));
  CHECK(output_of(run) != output_of(run));
}

TEST_CASE("a chat reply has no limit but the context, and a continuation has 128 tokens") {
  // At this temperature the end token is one of 272, so some seeds go on for long.
  const Arguments hot{"run", shared_model(), "hi", "--temp", "1000", "--seed"};
  nlohmann::json stats;
  int seed = 0;
  do {
    REQUIRE(++seed < 20);
    stats = stats_of(hot + Arguments{std::to_string(seed)});
  } while (stats["tokens"] <= 128);
  CHECK(stats["stop_reason"] == "end_token");
  CHECK(stats["replies_cut"] == 0);
  const Outcome raw = waste_pipe(hot + Arguments{std::to_string(seed), "--raw", "-q"});
  CHECK_THAT(raw.err, mentions("cut at 128 tokens"));
}

TEST_CASE("a reply that a limit cuts says so, even with -q") {
  const Arguments by_context{"run", shared_model(), "--ids", "1,2,3", "--ignore-end", "--ctx", "8", "-q"};
  const Outcome outcome = waste_pipe(by_context);
  CHECK(outcome.code == 0);
  CHECK(words_of(outcome.out).size() <= 6);
  CHECK_THAT(outcome.err, mentions("end of the context"));
  CHECK(stats_of(by_context)["stop_reason"] == "context_full");

  const Arguments by_count{"chat", shared_model(), "-n", "2", "-q"};
  CHECK_THAT(waste_pipe(by_count, "hi\n").err, mentions("cut at 2 tokens"));
  const nlohmann::json stats = stats_of(by_count, "hi\nho\n");
  CHECK(stats["stop_reason"] == "max_tokens");
  CHECK(stats["replies_cut"] == 2);
}

TEST_CASE("with no chat format, text stays text and --system comes first") {
  const TinyModel model;
  write_bytes(model / "chat.json", R"({"user": ["<|absent|>", ""]})");
  const Arguments run{"run", model.path(), "<|im_end|>", "-n", "1"};
  REQUIRE_THAT(waste_pipe(run).err, mentions("no usable chat format") && mentions("<|absent|>"));
  CHECK(stats_of(run)["prompt_tokens"] == 10);
  CHECK(stats_of(run + Arguments{"--raw"})["prompt_tokens"] == 1);
  CHECK(stats_of(run + Arguments{"--system", "<|im_end|>"})["prompt_tokens"] == 22);
  CHECK(stats_of(run + Arguments{"--system", "abc", "--raw"})["prompt_tokens"] == 6);
  CHECK(stats_of({"chat", model.path(), "-n", "1", "--system", "abc"}, "<|im_end|>\n")["prompt_tokens"] == 15);
}

TEST_CASE("a terminal is shown escape sequences, and a pipe gets the bytes") {
  const Arguments escapes{"detokenize", shared_model(), "27 91 72 13 194 155 9 97"};
  CHECK(output_of(escapes) == "\x1b[H\r\xC2\x9B\ta\n");
  Process process(escapes, {.terminal = true});
  CHECK(process.await("\n") == "^[[H^M<U+009B>\ta\r\n");
}

TEST_CASE("a trace that cannot be written is an error") {
  const TempDir dir;
  std::filesystem::create_directory(dir / "taken");
  check_refused({"run", shared_model(), "--ids", "5", "-n", "1", "--trace", dir / "taken"}, 1, "cannot write");
}

TEST_CASE("the pipeline's flags reach the engine and leave the answer alone") {
  const TempDir dir;
  const Arguments run{"run", shared_model(), "--ids", "5,6,7", "-n", "12", "--ignore-end", "--batch", "2"};
  const Arguments narrow = words_of(
      "--cache min --io threads --io-depth 1 --io-threads 1 --fetch-queue 1 --ready-queue 1 --merge-queue 1 "
      "--prefetch-distance 2 --prefetch-width 1 --threads 1 --no-direct-io --verify --io-limit 1G");
  CHECK(output_of(run + narrow + Arguments{"--trace", dir / "trace.json"}) == output_of(run));
  CHECK(output_of(run + Arguments{"--serial"}) == output_of(run));
  CHECK_FALSE(json_file(dir / "trace.json").empty());

  const nlohmann::json stats = stats_of(run + narrow + Arguments{"--isa", "portable"});
  CHECK(stats["io_backend"] == "threads");
  CHECK(stats["isa"] == "portable");
  CHECK(stats["prompt_tokens"] == 3);
  CHECK(stats["tokens"] == 12);
  CHECK(stats["decode_tok_per_s"] == Approx(11 / stats["decode_s"].get<double>()));
  CHECK(stats["bytes_read"] > stats_of(run)["bytes_read"]);
  CHECK(stats["stages"]["merge"]["peak_queue"] == 1);
  for (const char* key : {"prefill_tok_per_s", "experts_hit", "experts_prefetched", "experts_missed", "prefetch_wasted",
                          "io_wait_s", "budget_bytes", "peak_rss_bytes"}) {
    CHECK(stats.at(key).is_number());
  }
}

TEST_CASE("a signal stops a run, which still writes its statistics") {
  const int signal = GENERATE(SIGINT, SIGTERM);
  const TempDir dir;
  Process process(endless_run() + Arguments{"--stats-json", dir / "stats.json"});
  process.await(" ");
  kill(process.pid(), signal);
  const Outcome outcome = process.finish();
  CHECK(outcome.code == 128 + signal);
  CHECK_THAT(outcome.err, mentions("interrupted"));
  CHECK(json_file(dir / "stats.json")["tokens"] == words_of(outcome.out).size());
}

TEST_CASE("a closed pipe ends a run quietly") {
  Process process(endless_run() + Arguments{"--budget", "1G"});
  process.await(" ");
  process.close_output();
  const Outcome outcome = process.finish();
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.err, !mentions("pipe: cannot") && !mentions("tokens"));
}

TEST_CASE("--learn makes the next run miss nothing, even with a read-only container") {
  const bool read_only = GENERATE(false, true);
  const TinyModel model;
  const TempDir cache;
  const Launch launch{.environment = {"XDG_CACHE_HOME=" + cache.path().string()}};
  const Arguments run{"run", model.path(), "hi", "-n", "4", "--prefetch-distance", "0"};
  using std::filesystem::perms;
  if (read_only) permissions(model.path(), perms::owner_read | perms::owner_exec);
  CHECK(stats_of(run + Arguments{"--learn"}, "", launch)["experts_missed"] > 0);
  CHECK(stats_of(run, "", launch)["experts_missed"] == 0);
  CHECK(exists(model / "usage.waste") == !read_only);
  permissions(model.path(), perms::owner_all);
}

}  // namespace waste::test
