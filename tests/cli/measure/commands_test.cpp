#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "cli/measure/tuning.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/command.hpp"
#include "tests/helpers/tiny_models.hpp"

namespace waste::test {
namespace {

Json json_from(const std::vector<std::string>& arguments, const Launch& launch = {}) {
  const Outcome outcome = waste_pipe(arguments, "", launch);
  CAPTURE(outcome.err);
  REQUIRE(outcome.code == 0);
  return Json::parse(outcome.out);
}

/// Runs a script of tools/. The arguments must need no quoting.
Outcome run_script(const std::string& name, const std::string& arguments) {
  const TempDir directory;
  const std::string out = directory / "out";
  const std::string err = directory / "err";
  const std::string command = "'" WASTE_TOOLS_DIR "/" + name + "' " + arguments + " >" + out + " 2>" + err;
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): the tests' own text
  return {WEXITSTATUS(status), read_bytes(out), read_bytes(err)};
}

TEST_CASE("bench reports rates, stages, limits and a bottleneck") {
  const TinyModel model(tiny_kimi_linear);
  const Json json = json_from({"bench", model.path(), "-n", "6", "--prompt-tokens", "5", "--cache", "min", "--json"});
  CHECK(json.at("tokens") == 6);
  CHECK(json.at("prompt_tokens") == 5);
  for (const char* key : {"tok_per_s", "prefill_tok_per_s", "decode_tok_per_s", "experts_missed", "bytes_read"})
    CHECK(json.at(key) > 0);
  CHECK(json.at("direct_io") == json.at("limits").at("disk_direct"));
  CHECK(json.at("limits").at("disk_bytes_per_s") > 0);
  CHECK(json.at("limits").at("ram_bytes_per_s") > 0);
  CHECK_THAT(json.at("bottleneck"), mentions("is the bottleneck") && mentions("--"));
  CHECK(json.at("limits").at("memory_s_per_token").get<double>() * json.at("decode_tok_per_s").get<double>() < 1.001);

  const Outcome text = waste_pipe({"bench", model.path(), "-n", "4", "--prompt-tokens", "2", "--no-direct-io"});
  CHECK_THAT(text.out, mentions("matvec") && mentions("page cache was not bypassed") && mentions("is the bottleneck"));
}

TEST_CASE("bench runs every combination of its lists") {
  const TinyModel model(tiny_kimi_linear);
  const auto sweep = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {"bench", model.path(), "-n", "3", "--prompt-tokens", "2", "--cache", "min"});
    return flags;
  };
  const Json rows =
      json_from(sweep({"--io-depth", "1,8", "--prefetch-distance", "0, 1,2", "-r", "2", "--json"})).at("sweep");
  REQUIRE(rows.size() == 6);
  CHECK(rows[3].at("settings") == Json{{"io-depth", "8"}, {"prefetch-distance", "0"}});
  CHECK(rows[3].at("decode_tok_per_s").at("runs").size() == 2);
  CHECK_THAT(
      waste_pipe(sweep({"--io-depth", "1,2", "--io-depth", "3", "--ready-queue", "1,64"})).out,
      mentions("--ready-queue  prompt") && mentions("baseline") && mentions("3 runs") && !mentions("--io-depth  "));

  for (const char* list : {"4,", "4,0", "4,x"}) {
    const Outcome outcome = waste_pipe(sweep({"--io-depth", list}));
    CHECK(outcome.code == 2);
    CHECK_THAT(outcome.err, mentions("--io-depth"));
  }
  CHECK(waste_pipe(sweep({"--io-depth", "4,8", "--limits"})).code == 2);
  CHECK_THAT(waste_pipe(sweep({"--budget", "1G,1M"})).err, mentions("floor"));
}

TEST_CASE("the disk's limit obeys --io-limit on either back end") {
  const TinyModel model(tiny_kimi_linear);
  const Json json = json_from(
      {"bench", model.path(), "--limits", "--io-limit", "16M", "--io", GENERATE("auto", "threads"), "--json"});
  CHECK(json.size() == 1);
  CHECK(json.at("limits").at("disk_bytes_per_s") <= 20 << 20);
}

TEST_CASE("bench needs a model, unless it is to time kernels") {
  CHECK(waste_pipe({"bench"}).code == 2);
  CHECK(waste_pipe({"bench", "model.waste", "--kernels"}).code == 2);
  CHECK_THAT(waste_pipe({"bench", "absent.waste"}).err, mentions("absent.waste"));
  const Json json = json_from({"bench", "--kernels", "--budget", "4M", "--threads", "1", "--json"});
  CHECK(json.at("trunk").at("Q4G").at("matvec_share_of_ram") > 0);
  CHECK(json.at("experts").at("nibble-3").at("matvec_weights_per_s") > 0);
}

TEST_CASE("plan estimates the speed of a container or a config, and leaves nothing behind") {
  const TinyModel model(tiny_kimi_linear);
  CHECK(json_from({"plan", model.path(), "--json"}).at("estimate").at("hit_rate") == 1);
  CHECK_FALSE(json_from({"plan", model.path(), "--no-estimate", "--json"}).contains("estimate"));

  const TempDir source;
  const TempDir disk;
  write_bytes(source / "config.json", tiny_kimi_linear);
  const Json json = json_from({"plan", source / "config.json", "--disk", disk.path(), "--cache", "min", "--json"});
  for (const char* key : {"disk_s", "prompt_tok_per_s", "full_ctx_tok_per_s"}) CHECK(json.at("estimate").at(key) > 0);
  CHECK(json.at("estimate").at("full_ctx_tok_per_s") < json.at("estimate").at("tok_per_s"));
  CHECK(json.at("estimate").at("tok_per_s") < json.at("estimate").at("cached_tok_per_s"));
  CHECK(is_empty(disk.path()));
  CHECK_THAT(waste_pipe({"plan", source / "config.json", "--disk", disk / "absent"}).err, mentions("absent"));
}

TEST_CASE("later runs use what tune saved, unless overridden, damaged or for another model") {
  const TinyModel model(tiny_kimi_linear);
  const TempDir home;
  const Launch launch{.environment = {"XDG_CONFIG_HOME=" + home.path().string()}};
  const Outcome tuning = waste_pipe({"tune", model.path(), "--threads", "1", "--io-depth", "4", "--prefetch-width", "1",
                                     "--prefetch-distance", "1", "--ready-queue", "8"},
                                    "", launch);
  REQUIRE(tuning.code == 0);
  CHECK_THAT(tuning.err, mentions("trying 1 changes"));
  CHECK_THAT(tuning.out, mentions("without it") && mentions("--fetch-queue 64"));
  const std::filesystem::path file = home / "waste-pipe/tuning" / measure::tuning_path(model.path()).filename();
  CHECK(exists(file) == (tuning.out.find(", kept") != std::string::npos));
  CHECK(exists(file) == (tuning.err.find("saved") != std::string::npos));
  const auto notes = [&](const TinyModel& run, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {"run", run.path(), "a", "--raw", "-n", "2", "--stats-json", home / "stats.json"});
    const Outcome outcome = waste_pipe(flags, "", launch);
    CHECK(outcome.code == 0);
    return outcome.err;
  };
  CHECK_THAT(notes(model), !mentions("ignoring"));

  write_bytes(file, read_bytes(data_dir() / "tuning-v1.json"));
  CHECK_THAT(notes(model), mentions("using --io-depth 8 --io-threads 8 --prefetch-distance 2 --threads 1 from"));
  CHECK(Json::parse(read_bytes(home / "stats.json")).at("threads") == 1);
  CHECK_THAT(notes(model, {"--io-depth", "3"}), mentions("using --io-threads 8"));
  CHECK_THAT(notes(model, {"--no-tuning"}), !mentions("using --"));
  CHECK_THAT(notes(TinyModel(tiny_kimi_linear, {.seed = 9})), !mentions("using --"));
  write_bytes(file, "{");
  CHECK_THAT(notes(model), mentions(file.string()) && mentions("ignoring it"));
}

TEST_CASE("draw-trace draws a trace, with titles as text") {
  const TinyModel model(tiny_kimi_linear);
  const TempDir directory;
  const std::string trace = directory / "trace.json";
  REQUIRE(waste_pipe({"run", model.path(), "--ids", "1", "-n", "3", "--cache", "min", "--trace", trace}).code == 0);
  CHECK_THAT(run_script("draw-trace", trace + " --length 60000 --title '<b>'").out,
             mentions("&lt;b&gt;") && mentions(">worker 0<") && mentions(">read 0<") && mentions(">matvec<"));
  CHECK_THAT(run_script("draw-trace", trace + " --step 3").err, mentions("its steps are 0 to 2"));
}

TEST_CASE("serial-share gives the time of a step that lies outside parallel regions") {
  const TempDir directory;
  const std::string trace = directory / "trace.json";
  write_bytes(trace, R"({"traceEvents": [
    {"name": "thread_name", "ph": "M", "tid": 1, "args": {"name": "model"}},
    {"name": "thread_name", "ph": "M", "tid": 2, "args": {"name": "worker 0"}},
    {"name": "head", "ph": "X", "tid": 1, "ts": 0, "dur": 500},
    {"name": "dense", "ph": "X", "tid": 1, "ts": 510, "dur": 690},
    {"name": "parallel", "ph": "X", "tid": 2, "ts": 520, "dur": 660},
    {"name": "head", "ph": "X", "tid": 1, "ts": 1200, "dur": 300},
    {"name": "parallel", "ph": "X", "tid": 2, "ts": 1200, "dur": 295}]})");
  CHECK_THAT(run_script("serial-share", trace).out, mentions("4.5% of a step of 1.0 ms") && mentions(" 30 us"));

  const TinyModel model(tiny_kimi_linear);
  std::filesystem::remove(trace);  // --trace replaces only a file that it wrote
  REQUIRE(waste_pipe({"run", model.path(), "--ids", "1", "-n", "3", "--trace", trace}).code == 0);
  CHECK_THAT(run_script("serial-share", trace).out, mentions("experts") && !mentions("100.0%"));
}

TEST_CASE("the benchmark script measures the containers it is given and leaves them as they were") {
  const TinyModel model(tiny_kimi_linear);
  const TempDir directory;
  create_directory_symlink(model.path(), directory / "linear-48b.waste");
  const Outcome outcome =
      run_script("benchmark", directory.path().string() + " stream-2G=1 --binary '" WASTE_PIPE_BINARY "'");
  CAPTURE(outcome.err);
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.out, mentions("| stream-2G | overlap (cached) |"));
  CHECK_FALSE(exists(model.path() / "usage.waste"));
}

TEST_CASE("benchmark results of version 1 give their median and range") {
  CHECK_THAT(run_script("benchmark", "--results '" + (data_dir() / "benchmark-v1.jsonl").string() + "'").out,
             mentions("| example | ratio | 1.5 | 1–3 | 3 |"));
}

}  // namespace
}  // namespace waste::test
