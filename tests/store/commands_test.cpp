// The store as the command shows it.

#include "tests/store/fixtures.hpp"

namespace waste::test {
namespace {

const Arguments ask_pulled{"run", FakeHub::model, "--ids", "1,2,3", "-n", "2", "--ignore-end"};

}  // namespace

TEST_CASE("off a terminal nothing is fetched without pull or --yes, and then only once") {
  const Newcomer user;
  small_granite().write(user.repository.path());
  for (const char* command : {"run", "chat", "serve", "eval", "bench", "info", "tokenize", "verify"}) {
    CHECK_THAT(user.refusal({command, FakeHub::model}), mentions("waste-pipe pull hf:owner/model"));
  }
  CHECK_THAT(user({"run", "qwen3.6-35b", "hi"}, "y\n").err, mentions("pull qwen3.6-35b") && mentions("64.6 GiB"));
  CHECK_THAT(user.refusal(ask_pulled + Arguments{"--yes", "--temp", "hot"}, 2), mentions("--temp"));
  CHECK(user.hub.requests().empty());
  CHECK(!exists(user.store.directory()));

  const Outcome first = user(ask_pulled + Arguments{"--yes"});
  CHECK(first.code == 0);
  CHECK_THAT(first.err, mentions("download  about") && mentions("tokens a second"));
  CHECK_THAT(first.err, mentions("`waste-pipe pull hf:owner/model --force` takes --bits"));
  const std::size_t requests = user.hub.requests().size();
  CHECK(user.output(ask_pulled) == first.out);
  CHECK(user.json({"info", "model"})["stored"]["commit"] == "abc123");
  CHECK(user.json({"plan", FakeHub::model, "--no-estimate"})["download_bytes"] == 0);
  CHECK_THAT(user.output({"pull", "https://huggingface.co/owner/model/tree/main"}), mentions("already"));
  CHECK(user.hub.requests().size() == requests);

  CHECK_THAT(user.output({"list"}), mentions(FakeHub::model));
  CHECK_THAT(user.output({"rm", FakeHub::model}), mentions("removed"));
  CHECK(user.json({"list"})["models"].empty());
}

TEST_CASE("plan says what the widths cost, and the offer how long converting takes") {
  const Newcomer user;
  const auto plan = [&](const Arguments& widths) {
    return user.output(Arguments{"plan", "granite3.1-1b", "--no-estimate"} + widths);
  };
  CHECK_THAT(plan({"--bits", "3", "--trunk-bits", "4"}), mentions("These widths cost a mean KL of roughly 0.13"));
  CHECK_THAT(plan({"--format", "source", "--trunk-bits", "16"}), !mentions("cost"));

  small_granite().write(user.repository.path());
  CHECK_THAT(user(ask_pulled + Arguments{"--yes"}).err, mentions("convert   roughly"));
}

TEST_CASE("on a terminal run asks before it downloads") {
  const Newcomer user;
  copy_container(shared_model(), user.repository.path());
  const auto [answer, agrees] = GENERATE(table<std::string, bool>({{"\n", true}, {"no\n", false}, {"\x04", false}}));
  Process command(ask_pulled, user.launch(true));
  CHECK_THAT(command.await("Download it? [Y/n] "), mentions("disk") && mentions("memory") && mentions("speed"));
  CHECK(user.gets_of("trunk.bin") == 0);
  command.send(answer);
  CHECK(command.finish().code == (agrees ? 0 : 1));
  CHECK(exists(user.pulled) == agrees);
}

TEST_CASE("the store goes where the flag, the variable or the settings say") {
  const Newcomer user;
  const auto store_with = [&](const Arguments& flags, const std::string& variable) {
    Launch launch = user.launch();
    launch.environment.push_back("WASTE_STORE=" + variable);
    return nlohmann::json::parse(output_of(Arguments{"list", "--json"} + flags, "", launch))["store"]
        .get<std::string>();
  };
  CHECK(store_with({}, "") == user.store.directory());
  create_directories(user.settings.parent_path());
  write_bytes(user.settings, "store = 'beside'\n");
  CHECK(store_with({}, "") == user.settings.parent_path() / "beside");
  CHECK(store_with({}, user.home / "variable") == user.home / "variable");
  CHECK(store_with({"--store", user.home / "flag"}, user.home / "variable") == user.home / "flag");

  copy_container(shared_model(), user.repository.path());
  CHECK(user.json({"pull", FakeHub::model})["path"] ==
        (user.settings.parent_path() / "beside/owner--model.waste").string());
}

TEST_CASE("what an earlier quickstart left is found by name, and can be removed") {
  const Newcomer user;
  const std::filesystem::path left = user.store.directory() / "granite-3.1-1b-a400m-instruct.waste";
  copy_container(data_dir() / "v1-nibble.waste", left);
  const std::string expected = user.output({"run", left, "--ids", "1,2", "-n", "3"});
  for (const char* name : {"granite3.1-1b", "hf:ibm-granite/granite-3.1-1b-a400m-instruct"}) {
    CHECK(user.output({"run", name, "--ids", "1,2", "-n", "3"}) == expected);
  }
  CHECK(user.json({"pull", "granite3.1-1b"})["fetched"] == false);
  CHECK(user.hub.requests().empty());

  // In a folder that the user chose, the same name proves nothing.
  copy_container(left, user.home / "mine" / left.filename());
  CHECK_THAT(user.refusal({"rm", "granite3.1-1b", "--store", user.home / "mine"}), mentions("yours to delete"));
  CHECK_THAT(user.refusal({"rm", left}), mentions("never a path"));
  CHECK_THAT(user.refusal({"rm", user.home / "mine" / left.filename()}), mentions("deletes nothing else"));
  CHECK_THAT(user.refusal({"rm", "granite3.1-1b", "absent"}), mentions("absent"));
  CHECK(exists(left / "manifest.json"));
  user.output({"rm", "granite3.1-1b"});
  CHECK(!exists(left));
  CHECK(exists(user.home / "mine" / left.filename() / "trunk.bin"));
}

TEST_CASE("a path wins over a name") {
  const Newcomer user;
  copy_container(shared_model(), user.store.directory() / "mine.waste");
  CHECK(user.json({"info", "mine"})["arch"] == "kimi-linear");
  copy_container(TinyModel(tiny_olmoe).path(), user.home / "mine");
  const std::filesystem::path before = std::filesystem::current_path();
  current_path(user.home.path());
  const Outcome outcome = user({"info", "mine"});
  current_path(before);
  CHECK_THAT(outcome.out, mentions("olmoe"));
}

TEST_CASE("a name that is not quite right brings the one that is") {
  const Newcomer user;
  copy_container(shared_model(), user.store.directory() / "favourite.waste");
  CHECK_THAT(user.refusal({"run", "favorite", "hi"}), mentions("did you mean favourite?"));
  CHECK_THAT(user.refusal({"rm", "favorite"}), mentions("did you mean favourite?"));
  CHECK_THAT(user.refusal({"pull", "gpt-oss"}), mentions("gpt-oss-20b or gpt-oss-120b"));
  for (const Arguments& command : {Arguments{"run", "owner/model", "hi"},
                                   {"pull", "owner/model"},
                                   {"convert", "owner/model", user.home / "out"}}) {
    CHECK_THAT(user.refusal(command), mentions("write hf:owner/model"));
  }
  CHECK_THAT(user.refusal({"convert", "gpt-oss-20b", user.home / "out"}), mentions("write hf:openai/gpt-oss-20b"));
  create_directory_symlink(user.home / "unplugged", user.pulled);
  CHECK_THAT(user.refusal(ask_pulled + Arguments{"--yes"}), mentions("mount its drive"));
  CHECK(user.hub.requests().empty());
}

TEST_CASE("a GGUF file is recognised by every command, with the one that works") {
  const Newcomer user;
  create_directories(user.home / "downloads");
  const std::string named = user.home / "downloads/Qwen3-30B-A3B-Q4_K_M.gguf";
  const std::string blob = user.home / "sha256-0123";
  for (const std::string& file : {named, blob}) write_bytes(file, "GGUF\x03 and so on");
  const std::string out = user.home / "out";
  for (const Arguments& command :
       {Arguments{"run", named, "hi"},
        {"plan", named},
        {"info", named},
        {"serve", named},
        {"pull", named},
        {"convert", named, out},
        {"synth", named, out},
        {"convert", user.home / "downloads", out},
        {"pull", "hf:someone/Qwen3-30B-A3B-GGUF"},
        {"run", "hf.co/someone/Qwen3-30B-A3B-GGUF:Q4_K_M", "hi"},
        {"plan", "https://huggingface.co/someone/files/resolve/main/qwen3-30b-a3b-q8_0.gguf?download=true"}}) {
    CHECK_THAT(user.refusal(command), mentions("GGUF") && mentions("`waste-pipe pull qwen3-30b`"));
  }
  CHECK_THAT(user.refusal({"run", blob, "hi"}), mentions("GGUF") && mentions("pull hf:OWNER/NAME"));
  write_bytes(user.home / "model.safetensors", "x");
  CHECK_THAT(user.refusal({"plan", user.home / "model.safetensors"}), mentions("waste-pipe convert"));
  CHECK(user.hub.requests().empty());
}

TEST_CASE("a hub page's address works wherever hf: does") {
  const Newcomer user;
  small_granite().write(user.repository.path());
  const std::string page = "https://huggingface.co/owner/model/blob/v2/config.json";
  CHECK(user.json({"plan", page, "--no-estimate"})["download_bytes"] > 0);
  CHECK(user.hub.requests().front().revision == "v2");
  CHECK(user.gets_of("model.safetensors") == 0);
  CHECK(user.json({"convert", page, user.home / "out"})["source"] == FakeHub::model);
  user.output({"verify", user.home / "out", "--source", page});
  CHECK_THAT(user.refusal({"run", page, "hi"}), mentions("waste-pipe pull hf:owner/model@v2"));
}

}  // namespace waste::test
