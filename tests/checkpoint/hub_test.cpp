#include "checkpoint/hub.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/checkpoint/fixtures/fake_checkpoint.hpp"
#include "tests/checkpoint/fixtures/fake_hub.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"

namespace waste::checkpoint {
namespace {

using test::FakeHub;
using Answer = FakeHub::Answer;
using Request = FakeHub::Request;

struct Download {
  explicit Download(FakeHub::Script script = {}) : hub(directory.path(), std::move(script)) {
    test::write_bytes(directory / "a b.bin", bytes);
    test::write_bytes(directory / "config.json", R"({"model_type": "x"})");
    options.endpoint = hub.endpoint() + "/";
    options.attempts = 4;
    options.first_pause = std::chrono::milliseconds(1);
  }

  /// Bytes 1,000 to 50,999.
  std::string fetch(const std::stop_token& stop = {}) const {
    std::string got(50000, '\0');
    open_hub(FakeHub::model, options, stop)->read("a b.bin", 1000, std::as_writable_bytes(std::span(got)));
    return got;
  }
  bool succeeds() const { return fetch() == bytes.substr(1000, 50000); }

  std::string bytes = test::fake_bytes("file", {"U8", {100000}});
  test::TempDir directory;
  FakeHub hub;
  HubOptions options;
};

/// Answers every GET so, and every HEAD soundly.
FakeHub::Script on_get(const Answer& answer) {
  return [answer](const Request& request) { return request.is_head ? Answer() : answer; };
}

TEST_CASE("a read asks the hub for its range alone") {
  const Download download;
  CHECK(download.succeeds());
  CHECK(download.hub.requests().size() == 2);
  CHECK(download.hub.requests().back().range == "bytes=1000-50999");
}

TEST_CASE("a config is fetched with nothing else, from any revision") {
  const Download download;
  CHECK(read_config(*open_hub("hf:owner/model@v2", download.options))["model_type"] == "x");
  for (const Request& request : download.hub.requests()) CHECK(request.file == "config.json");
  CHECK_THROWS_WITH(read_config(*open_hub("hf:owner/model@v3", download.options)),
                    mentions("config.json was not found"));
}

TEST_CASE("a dropped connection continues from its last byte, however often") {
  const Download download(on_get({.drop_after = 7000}));
  CHECK(download.succeeds());
  CHECK(download.hub.requests().size() == 9);
  CHECK(download.hub.requests().back().range == "bytes=50000-50999");
}

TEST_CASE("a busy server is tried again, and its error page is not taken for data") {
  const int status = GENERATE(429, 500, 503);
  const Download download([status, seen = 0](const Request&) mutable {
    return ++seen % 4 == 0 ? Answer() : Answer{.status = status, .retry_after = seen % 2 == 0 ? "0" : ""};
  });
  CHECK(download.succeeds());
  CHECK(download.hub.requests().size() == 8);
}

TEST_CASE("a download that makes no headway is given up") {
  CHECK_THROWS_WITH(Download(on_get({.status = 429})).fetch(),
                    mentions("a b.bin: the server answered HTTP 429 (4 tries)"));
  CHECK_THROWS_WITH(Download(on_get({.drop_after = 0})).fetch(), mentions("(4 tries)"));
}

TEST_CASE("a refusal or a missing file is final") {
  const int status = GENERATE(401, 403, 404);
  const Download download([status](const Request&) { return Answer{.status = status}; });
  CHECK_THROWS_WITH(download.fetch(),
                    mentions(std::to_string(status)) && mentions(status == 404 ? "a b.bin" : "HF_TOKEN"));
  CHECK(download.hub.requests().size() == 1);
}

TEST_CASE("a redirect is followed, and the token stays with the hub") {
  const Download store(
      [](const Request& request) { return Answer{.status = request.is_head ? 403 : 0, .etag = "its own"}; });
  Download download([&](const Request&) { return Answer{.redirect_to = store.hub.endpoint()}; });
  download.options.http.token = "secret";
  CHECK(download.succeeds());
  for (const Request& request : download.hub.requests()) CHECK(request.authorization == "Bearer secret");
  REQUIRE(store.hub.requests().size() == 2);
  for (const Request& request : store.hub.requests()) CHECK(request.authorization.empty());
}

TEST_CASE("a refusal by the store is tried again, and never blamed on the token") {
  std::atomic<int> refusals = 0;
  const Download store(
      [&](const Request& request) { return Answer{.status = !request.is_head && refusals-- > 0 ? 403 : 0}; });
  const Download download([&](const Request&) { return Answer{.redirect_to = store.hub.endpoint()}; });
  refusals = 3;
  CHECK(download.succeeds());
  refusals = 4;
  CHECK_THROWS_WITH(download.fetch(),
                    mentions("store that the hub redirects to answered HTTP 403 (4 tries)") && !mentions("TOKEN"));
}

TEST_CASE("a 404 from the store does not make a file absent") {
  std::atomic<int> refusals = 0;
  const Download store([&](const Request&) { return Answer{.status = refusals-- > 0 ? 404 : 0}; });
  const Download download([&](const Request&) { return Answer{.redirect_to = store.hub.endpoint()}; });
  refusals = 1;
  CHECK(download.succeeds());
}

TEST_CASE("the hub's own words for a refusal are shown, with the cure that fits") {
  const auto [status, code, cure] =
      GENERATE(table<int, std::string, std::string>({{402, "EgressLimitReached", "allowance"},
                                                     {404, "RevisionNotFound", "revision after the @"},
                                                     {403, "GatedRepo", "accept the model's terms"},
                                                     {404, "RepoNotFound", "check the name"}}));
  Answer refusal{.status = status, .headers = {{"X-Error-Code", code}, {"X-Error-Message", "In its words."}}};
  const Download download([&](const Request&) { return refusal; });
  CHECK_THROWS_WITH(download.fetch(), mentions(code) && mentions("In its words.") && mentions(cure));
  CHECK(download.hub.requests().size() == 1);
}

TEST_CASE("every request after the first is for the commit that it named") {
  const Download store;
  const Download download([&](const Request& request) {
    if (request.revision == "dead") return Answer{.status = 404, .headers = {{"X-Error-Code", "RevisionNotFound"}}};
    return Answer{.redirect_to = store.hub.endpoint(), .headers = {{"X-Repo-Commit", "c0ffee"}}};
  });
  const auto [earlier, asked] = GENERATE(
      table<Origin, std::string>({{Origin(), "main c0ffee c0ffee c0ffee "},
                                  {Origin{FakeHub::model, "main", "abc"}, "abc abc abc abc "},
                                  {Origin{FakeHub::model, "v2", "abc"}, "main c0ffee c0ffee c0ffee "},
                                  {Origin{FakeHub::model, "main", "dead"}, "dead main c0ffee c0ffee c0ffee "}}));
  const auto source = open_hub(FakeHub::model, download.options, {}, earlier);
  read_config(*source);
  CHECK(source->read_whole("a b.bin", mib) == download.bytes);
  std::string revisions;
  for (const Request& request : download.hub.requests()) revisions += request.revision + " ";
  CHECK(revisions == asked);
  CHECK(source->origin().commit == download.hub.requests().back().revision);
}

TEST_CASE("only HTTPS and the loopback interface are trusted with a token") {
  for (const char* url : {"https://mirror.example", "http://localhost:80", "http://127.0.0.2/a", "http://[::1]:8"}) {
    CHECK(keeps_secrets(url));
  }
  for (const char* url :
       {"http://mirror.example", "http://127.0.0.1.example", "http://localhost.example",
        "http://localhost@mirror.example", "http://mirror.example/127.0.0.1", "http://192.0.2.1", "http://"}) {
    CHECK(!keeps_secrets(url));
  }
}

TEST_CASE("a plain request with a token does not go through a proxy") {
  Download download;
  const Download proxy;  // which answers any request for another site with 404
  ::setenv("http_proxy", proxy.hub.endpoint().c_str(), 1);
  ::setenv("no_proxy", "other.example", 1);
  CHECK_THROWS_WITH(download.fetch(), mentions("404"));
  CHECK(download.hub.requests().empty());
  download.options.http.token = "secret";
  CHECK(download.succeeds());
  ::unsetenv("http_proxy");
}

TEST_CASE("a reply from another file or range is refused") {
  CHECK_THROWS_WITH(Download(on_get({.etag = "\"second\""})).fetch(), mentions("changed on the server"));
  CHECK_THROWS_WITH(Download(on_get({.shift_range = 1})).fetch(), mentions("another range"));

  const Download download;
  const auto source = open_hub(FakeHub::model, download.options);
  REQUIRE(source->find("a b.bin")->bytes == 100000);
  test::write_bytes(download.directory / "a b.bin", download.bytes + "more");
  CHECK_THROWS_WITH(source->read_whole("a b.bin", mib), mentions("changed on the server"));
}

TEST_CASE("a small file is read from a server that ignores ranges") {
  CHECK(Download(on_get({.ignore_range = true})).succeeds());
}

TEST_CASE("the pause is the longer of the server's and our own, is noted, and ends at a stop") {
  const std::string asked = GENERATE("200", "0");
  const bool by_rate_limit = GENERATE(false, true);
  Download download(on_get(by_rate_limit ? Answer{.status = 429, .rate_limit = "\"resolvers\";r=0;t=" + asked}
                                         : Answer{.status = 429, .retry_after = asked}));
  download.options.first_pause = std::chrono::seconds(7);
  std::stop_source stop;
  std::string note;
  download.options.on_note = [&](std::string_view line) {
    note = line;
    stop.request_stop();
  };
  CHECK_THROWS_WITH(download.fetch(stop.get_token()), mentions("stopped"));
  CHECK_THAT(note, mentions("HTTP 429; trying again in " + (asked == "0" ? "7" : asked) + " s"));
}

TEST_CASE("the token that a login saved is found where the hub's tools put it") {
  const test::TempDir home;
  const std::array variables{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH",
                             "HF_HOME",  "XDG_CACHE_HOME",         "HF_HUB_DISABLE_IMPLICIT_TOKEN"};
  for (const char* variable : variables) ::unsetenv(variable);
  const auto token_with = [&](const char* variable, const std::string& value, const std::string& file) {
    ::setenv(variable, value.c_str(), 1);
    std::filesystem::create_directories((home / file).parent_path());
    test::write_bytes(home / file, std::string(variable) + "\r\n");
    return hub_options_from_environment().http.token;
  };
  CHECK(token_with("HOME", home.path(), ".cache/huggingface/token") == "HOME");
  CHECK(token_with("XDG_CACHE_HOME", home / "cache", "cache/huggingface/token") == "XDG_CACHE_HOME");
  CHECK(token_with("HF_HOME", "~/hf", "hf/token") == "HF_HOME");
  CHECK(token_with("HF_TOKEN_PATH", home / "secret", "secret") == "HF_TOKEN_PATH");
  CHECK(token_with("HF_HUB_DISABLE_IMPLICIT_TOKEN", "true", "secret").empty());
  CHECK(token_with("HF_TOKEN", "given", "secret") == "given");
  for (const char* variable : variables) ::unsetenv(variable);
}

TEST_CASE("a model's name cannot leave its place in the address") {
  for (const char* name : {"hf:", "hf:model", "hf:a/b/c", "hf:../b", "hf:a/b?c", "hf:a/b@", "hf:a/b@..", "hf:a/b c"}) {
    CHECK_THROWS_WITH(open_hub(name, {}), mentions("hf:OWNER/NAME"));
  }
}

TEST_CASE("the environment gives the endpoint and the token") {
  ::setenv("HF_ENDPOINT", "https://mirror.example", 1);
  ::setenv("HF_TOKEN", " pasted\r\n", 1);
  CHECK(hub_options_from_environment().endpoint == "https://mirror.example");
  CHECK(hub_options_from_environment().http.token == "pasted");
  ::setenv("HF_TOKEN", "a\r\nHost: b", 1);
  CHECK_THROWS_WITH(hub_options_from_environment(), mentions("HF_TOKEN holds a control character"));
  ::unsetenv("HF_TOKEN");
  ::setenv("HF_ENDPOINT", "mirror.example", 1);
  CHECK_THROWS_WITH(hub_options_from_environment(), mentions("HF_ENDPOINT must begin"));
  ::unsetenv("HF_ENDPOINT");
}

}  // namespace
}  // namespace waste::checkpoint
