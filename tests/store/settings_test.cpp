#include "support/strings.hpp"
#include "tests/store/fixtures.hpp"

namespace waste::test {
namespace {

/// Has the container `tiny` in the store.
struct Settler : Newcomer {
  explicit Settler(std::string_view text) {
    copy_container(shared_model(), store.directory() / "tiny.waste");
    create_directories(settings.parent_path());
    write_bytes(settings, text);
  }

  /// As "VALUE from WHERE".
  std::string setting(const std::string& key, const Arguments& arguments = {"tiny"}) const {
    const nlohmann::json all = json(Arguments{"info"} + arguments)["settings"];
    if (!all.contains(key)) return "unset";
    return fmt::format("{} from {}", all[key]["value"].get<std::string>(), all[key]["from"].get<std::string>());
  }
};

}  // namespace

TEST_CASE("a flag beats a variable, that a model's section, and that the rest of the file") {
  const Settler user("threads = 2\nbudget = '300M'\nserial = true\n[models.tiny]\nthreads = 1\nserial = false\n");
  const Arguments run{"run", "tiny", "hi", "-n", "1"};
  const nlohmann::json stats = stats_of(run, "", user.launch());
  CHECK(stats["threads"] == 1);
  CHECK(stats["budget_bytes"] == 300 << 20);
  CHECK(stats_of(run + Arguments{"--budget", "200M"}, "", user.launch())["budget_bytes"] == 200 << 20);

  CHECK(user.setting("threads", {shared_model()}) == "2 from settings");
  CHECK(user.setting("serial", {shared_model()}) == "true from settings");
  CHECK(user.setting("serial") == "unset");
  CHECK(user.setting("threads", {"tiny", "--threads", "3"}) == "3 from flag");
  CHECK(user.setting("threads", {"tiny", "--no-settings"}) == "unset");
  Launch launch = user.launch();
  launch.environment.emplace_back("WASTE_THREADS=4");
  const std::string table = output_of({"info", "tiny"}, "", launch);
  CHECK_THAT(table, mentions("WASTE_THREADS") && mentions(user.settings.string() + ":2") && mentions("default"));
}

TEST_CASE("settings shape a reply as the same flags do") {
  const Settler user("temp = 0.9\nseed = 7\ntop_k = 20\nmax-tokens = 6\nsystem = 'Be brief.'\nignore-end = true\n");
  const Arguments flags{"--no-settings", "--temp", "0.9", "--top-k", "20", "-n", "6", "--ignore-end", "--seed"};
  const Arguments run{"run", "tiny", "hi"};
  const std::string reply = user.output(run);
  CHECK(reply == user.output(run + flags + Arguments{"7", "--system", "Be brief."}));
  CHECK(reply != user.output(run + flags + Arguments{"8", "--system", "Be brief."}));
  CHECK(stats_of(run + Arguments{"--system", ""}, "", user.launch())["prompt_tokens"] <
        stats_of(run, "", user.launch())["prompt_tokens"]);

  // A setting never makes a command line wrong, nor changes a flag that only shares its name.
  user.output({"run", "tiny", "--ids", "1,2"});
  CHECK(user.json({"eval", "tiny", "hi"})["top"].size() == 10);
  user.output({"serve", "tiny", "--plan"});
}

TEST_CASE("a section names its model as a command line would, with or without quotes") {
  const Settler user(fmt::format(
      "[models.granite3.1-1b]\nctx = '1k'\n[models.'hf:owner/model']\nctx = 200\n[models.'{}']\nctx = 300\n",
      shared_model()));
  copy_container(shared_model(), user.store.directory() / "granite-3.1-1b-a400m-instruct.waste");
  copy_container(shared_model(), user.pulled);
  const auto context = [&](const std::string& model) { return user.json({"plan", model, "--no-estimate"})["ctx"]; };
  CHECK(context("hf:ibm-granite/granite-3.1-1b-a400m-instruct") == 1024);
  CHECK(context(user.pulled / "") == 200);
  CHECK(context(shared_model()) == 300);
  CHECK_THAT(user.setting("ctx"), mentions("from default"));
}

TEST_CASE("settings of version 1 are read, however an editor saved them") {
  std::string text = read_bytes(data_dir() / "settings-v1.toml");
  const int form = GENERATE(0, 1, 2);
  if (form > 0) text = replace_all(text, "\n", "\r\n");
  if (form == 1) text.insert(0, "\xEF\xBB\xBF");
  if (form == 2) {
    std::string wide = "\xFF\xFE";
    for (const char c : text) wide += {c, '\0'};
    text = wide;
  }
  const Settler user(text);
  copy_container(shared_model(), user.settings.parent_path() / "models/tiny.waste");
  const nlohmann::json all = user.json({"info", "tiny"})["settings"];
  CHECK(all["system"]["value"] == "Be brief.\nBe kind.");
  CHECK(all["temp"]["value"] == "0");
  CHECK(all["io-depth"]["place"] == user.settings.string() + ":13");
  CHECK(user.json({"plan", "tiny", "--no-estimate"})["ctx"] == 1024);
}

TEST_CASE("a mistake in the settings is named with its line, and nothing runs") {
  const auto [line, cause] = GENERATE(table<std::string, std::string>({
      {"bugdet = '8G'", "did you mean budget?"},
      {"temperature = 1", "did you mean temp?"},
      {"yes = true", "there is no setting yes"},
      {"plan = true", "there is no setting plan"},
      {"stats-json = 'x'", "there is no setting stats-json"},
      {"budget = 8G", "in quotes"},
      {"budget = 'lots'", "expected a size"},
      {"temp = [1, 2]", "not a list"},
      {"serial = 'please'", "true or false"},
      {"version = 2", "later release"},
      {"[tiny]", "[models.\"NAME\"]"},
      {"models.tiny.store = 'x'", "above the first section"},
  }));
  const Settler user(fmt::format("# mine\n{}\n", line));
  const Outcome outcome = user({"run", "tiny", "hi"});
  CHECK(outcome.code != 0);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, mentions("settings.toml:2: ") && mentions(cause));
}

TEST_CASE("info shows lists and paths as they are used, and never a key") {
  const Settler user("cpus = [0]\nmirror = ['a', '/b']\napi-key = 'hunter2'\nsnapshots = true\n");
  CHECK(user.setting("mirror") == fmt::format("{}, /b from settings", (user.settings.parent_path() / "a").string()));
  CHECK(user.setting("snapshots") == "on from settings");
  CHECK_THAT(user.output({"info", "tiny"}), mentions("api-key") && !mentions("hunter2"));
  CHECK_THAT(user.refusal({"info", "tiny", "--settings", user.home / "absent.toml"}), mentions("absent.toml"));
}

}  // namespace waste::test
