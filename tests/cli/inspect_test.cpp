// The commands that generate nothing.

#include <cmath>
#include <cstring>

#include "tests/cli/fixtures.hpp"

namespace waste::test {
namespace {

constexpr std::size_t tiny_vocab = 272;

std::vector<float> all_logits(const std::string& prompt) {
  const TempDir dir;
  output_of({"eval", shared_model(), prompt, "--logits-out", dir / "logits.f32"});
  const std::string bytes = read_bytes(dir / "logits.f32");
  REQUIRE(bytes.size() == prompt.size() * tiny_vocab * sizeof(float));
  std::vector<float> logits(prompt.size() * tiny_vocab);
  std::memcpy(logits.data(), bytes.data(), bytes.size());
  return logits;
}

double probability_at(const std::vector<float>& logits, std::size_t position, std::size_t token) {
  double sum = 0;
  for (std::size_t id = 0; id < tiny_vocab; ++id) sum += std::exp(logits[position * tiny_vocab + id]);
  return std::exp(logits[position * tiny_vocab + token]) / sum;
}

}  // namespace

TEST_CASE("eval prints the best of the last logits that it writes") {
  const std::vector<float> logits = all_logits("abc");
  const nlohmann::json result = json_of({"eval", shared_model(), "abc", "--top-k", "3"});
  CHECK(result["prompt_tokens"] == 3);
  CHECK(result["vocab"] == tiny_vocab);
  REQUIRE(result["top"].size() == 3);
  const auto best = std::max_element(logits.end() - tiny_vocab, logits.end());
  const auto id = static_cast<std::size_t>(best - logits.begin()) % tiny_vocab;
  CHECK(result["top"][0]["id"] == id);
  CHECK(result["top"][0]["logit"] == Approx(*best).margin(1e-3));
  CHECK(result["top"][0]["prob"] == Approx(probability_at(logits, 2, id)).margin(1e-4));
  CHECK(result["top"][1]["logit"] >= result["top"][2]["logit"]);
  CHECK(std::ranges::count(output_of({"eval", shared_model(), "abc"}), '\n') == 10);
}

TEST_CASE("perplexity scores each window from its second token") {
  double loss = 0;
  for (const std::string window : {"abcd", "efgh", "ij"}) {
    const std::vector<float> logits = all_logits(window);
    for (std::size_t i = 1; i < window.size(); ++i) loss -= std::log(probability_at(logits, i - 1, window[i]));
  }
  const TempDir dir;
  write_bytes(dir / "text", "abcdefghij");
  const nlohmann::json result = json_of({"eval", shared_model(), "--perplexity", dir / "text", "--ctx", "4"});
  CHECK(result["scored_tokens"] == 7);
  CHECK(result["perplexity"] == Approx(std::exp(loss / 7)).epsilon(1e-3));
}

TEST_CASE("a prompt is the same from an argument, a pipe, or a file as editors save it") {
  using namespace std::string_literals;
  const std::string ids = "195 169 10 97\n";
  CHECK(output_of({"tokenize", shared_model(), "é\na"}) == ids);
  const TempDir dir;
  for (const std::string& bytes : {"é\na\n\n"s, "\xEF\xBB\xBFé\r\na\r\n"s, "\xFF\xFE\xE9\0\r\0\n\0a\0"s}) {
    write_bytes(dir / "mon fichier é.txt", bytes);
    CHECK(output_of({"tokenize", shared_model(), "--file", dir / "mon fichier é.txt"}) == ids);
    CHECK(output_of({"tokenize", shared_model()}, bytes) == ids);
    CHECK(output_of({"tokenize", shared_model(), "-"}, bytes) == ids);
  }
  write_bytes(dir / "latin1.txt", "caf\xE9");
  check_refused({"tokenize", shared_model(), "--file", dir / "latin1.txt"}, 2, "save it as UTF-8");
}

TEST_CASE("tokenize reads markup, and detokenize undoes it") {
  CHECK(json_of({"tokenize", shared_model(), "a<|im_end|>"}) == nlohmann::json::parse(R"({"n":2,"ids":[97,258]})"));
  CHECK(json_of({"tokenize", shared_model(), "a<|im_end|>", "--plain"})["n"] == 11);
  CHECK(output_of({"detokenize", shared_model(), "97, 98\t258\n"}) == "ab<|im_end|>\n");
}

TEST_CASE("a model's beginning token comes once before a prompt, and before each window of a scored text") {
  const TempDir dir;
  const std::string recorded = read_bytes(data_dir() / "tokenizers/mixtral.jsonl");
  write_bytes(dir / "tokenizer.json", recorded.substr(0, recorded.find('\n')));
  nlohmann::json config = nlohmann::json::parse(tiny_olmoe);
  config["vocab_size"] = 2048;
  const TinyModel tiny(config.dump(), {.tokenizer = dir.path()});
  const std::string model = tiny.path();

  const std::string text = "One two three four five";
  const int tokens = json_of({"tokenize", model, text})["n"];
  CHECK(json_of({"eval", model, text})["prompt_tokens"] == tokens + 1);
  CHECK(json_of({"eval", model, "<s>"})["prompt_tokens"] == 1);
  write_bytes(dir / "text", text);
  CHECK(json_of({"eval", model, "--perplexity", dir / "text", "--ctx", "3"})["scored_tokens"] == tokens);
  CHECK(output_of({"detokenize", model, output_of({"tokenize", model, text})}) == text + '\n');
}

TEST_CASE("info describes the container") {
  const nlohmann::json info = json_of({"info", shared_model()});
  CHECK(info["engine"].get<std::string>() + '\n' == output_of({"version"}));
  CHECK(info["arch"] == "kimi-linear");
  CHECK(info["layers"] == 4);
  CHECK(info["experts"] == 8);
  CHECK(info["top_k"] == 2);
  CHECK(info["hidden"] == 128);
  CHECK(info["params_total"] > info["params_active"]);
  CHECK(info["expert_cache_bytes"] > 0);
  CHECK_THAT(output_of({"info", shared_model()}), mentions(info["quantization"].get<std::string>()));
}

TEST_CASE("plan's floor is the least budget that runs") {
  const auto floor = json_of({"plan", shared_model()})["floor_bytes"].get<std::uint64_t>();
  const Arguments enough{shared_model(), "--budget", std::to_string(floor)};
  const Arguments too_little{shared_model(), "--budget", std::to_string(floor - 1)};
  CHECK(json_of(Arguments{"plan"} + enough)["expert_cache_bytes"] > 0);
  CHECK(waste_pipe(Arguments{"run"} + enough + Arguments{"hi", "-n", "2"}).code == 0);
  check_refused(Arguments{"run"} + too_little + Arguments{"hi"}, 1, "floor");
  check_refused(Arguments{"plan"} + too_little, 1, "floor");
  const Outcome below = waste_pipe(Arguments{"plan", "--json"} + too_little);
  CHECK(below.code == 1);
  CHECK(nlohmann::json::parse(below.out)["expert_cache_bytes"] == -1);
}

TEST_CASE("plan gives the sizes of the widths that it is asked about") {
  const TempDir checkpoint;
  write_bytes(checkpoint / "config.json", tiny_olmoe);
  const Arguments widths =
      GENERATE(Arguments{"--bits", "2", "--trunk-bits", "4"}, Arguments{"--format", "source", "--trunk-bits", "16"});
  const TempDir made;
  output_of(Arguments{"synth", checkpoint.path(), made.path()} + widths);
  const nlohmann::json expected = json_of({"plan", made.path(), "--no-estimate"});
  const nlohmann::json planned = json_of(Arguments{"plan", checkpoint.path(), "--no-estimate"} + widths);
  for (const char* key : {"quantization", "container_bytes", "trunk_bytes", "expert_bytes"}) {
    CHECK(planned[key] == expected[key]);
  }
  CHECK(planned["container_bytes"] != json_of({"plan", checkpoint.path(), "--no-estimate"})["container_bytes"]);
  CHECK(planned["download_bytes"] == 2 * json_of({"info", made.path()})["params_total"].get<int>());
  CHECK(expected["download_bytes"] == 0);
}

TEST_CASE("plan warns of a budget that the machine lacks, even with -q") {
  const Arguments plan{"plan", shared_model(), "--no-estimate", "-q", "--budget"};
  const Outcome outcome = waste_pipe(plan + Arguments{"500T"});
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.err, mentions("is more than this machine's"));
  CHECK(waste_pipe(plan + Arguments{"200M"}).err.empty());
}

TEST_CASE("plan takes a config or a checkpoint in place of a container") {
  const TempDir checkpoint;
  write_bytes(checkpoint / "config.json", tiny_kimi_linear);
  const TempDir widest;  // as convert would make so small a model
  REQUIRE(waste_pipe({"synth", checkpoint.path(), widest.path(), "--bits", "8", "--trunk-bits", "8"}).code == 0);
  const nlohmann::json expected = json_of({"plan", widest.path()});
  for (const std::filesystem::path& model : {checkpoint.path(), checkpoint / "config.json"}) {
    const nlohmann::json planned = json_of({"plan", model});
    CHECK(planned["state_bytes"] == expected["state_bytes"]);
    CHECK(planned["token_expert_bytes"] == expected["token_expert_bytes"]);
  }
}

}  // namespace waste::test
