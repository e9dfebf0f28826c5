#include "checkpoint/hub.hpp"

#include <algorithm>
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

TEST_CASE("the wait that the server asks for is noted, and a stop ends it") {
  const Answer busy = GENERATE(Answer{.status = 429, .retry_after = "200"},
                               Answer{.status = 429, .rate_limit = "\"resolvers\";r=0;t=200"});
  Download download(on_get(busy));
  std::stop_source stop;
  std::string note;
  download.options.on_note = [&](std::string_view line) {
    note = line;
    stop.request_stop();
  };
  CHECK_THROWS_WITH(download.fetch(stop.get_token()), mentions("stopped"));
  CHECK_THAT(note, mentions("HTTP 429; trying again in 200 s"));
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
