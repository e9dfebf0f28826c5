// Conversions from the hub and from its cache, and what the container records of them.

#include <atomic>
#include <cstdlib>

#include "container/container.hpp"
#include "tests/checkpoint/fixtures/fake_hub.hpp"
#include "tests/convert/conversion.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::convert {
namespace {

using container::Provenance;

Provenance provenance_of(const test::Conversion& conversion) {
  return container::Container(conversion.output).manifest().source;
}

TEST_CASE("a download resumes on the commit that it began with, and gives the bytes of the cached snapshot") {
  using Answer = test::FakeHub::Answer;
  test::Conversion conversion(test::small_k3());
  const std::filesystem::path snapshots = conversion.root / "models--owner--model" / "snapshots";
  test::small_k3().write(snapshots / "aaa");
  test::small_granite().write(snapshots / "bbb");
  conversion.options.source = (snapshots / "aaa").string();
  const auto expected = conversion.expected();

  std::atomic<bool> moved = false;
  const auto commit_of = [&](const auto& request) {
    return request.revision != "main" ? request.revision : std::string(moved ? "bbb" : "aaa");
  };
  const test::FakeHub store(
      snapshots, [&](const auto& request) { return Answer{.drop_after = 9000, .folder = commit_of(request)}; });
  int last_layer_reads = 0;
  const test::FakeHub hub(snapshots, [&](const auto& request) {
    const int reads = request.file.starts_with("model-00003") ? ++last_layer_reads : 0;
    return Answer{.status = reads == 3    ? 429
                            : reads == 25 ? 401
                                          : 0,
                  .redirect_to = store.endpoint(),
                  .headers = {{"X-Repo-Commit", commit_of(request)}},
                  .folder = commit_of(request)};
  });
  ::setenv("HF_ENDPOINT", hub.endpoint().c_str(), 1);
  ::setenv("HF_TOKEN", "for the test", 1);
  conversion.options.source = test::FakeHub::model;
  CHECK_THROWS_WITH(conversion.run(), mentions("HTTP 401"));
  moved = true;
  CHECK(conversion.run().resumed);
  CHECK(test::snapshot(conversion.output) == expected);
  CHECK(provenance_of(conversion).name == "hf:owner/model");
  CHECK(provenance_of(conversion).commit == "aaa");

  conversion.options.force = true;
  CHECK(conversion.run().product.commit == "bbb");
}

TEST_CASE("a folder of the hub's cache stands for the snapshot of its revision") {
  test::Conversion conversion(test::small_granite());
  const std::filesystem::path folder = conversion.root / "models--acme--tiny-1.0";
  const auto commit_for = [&](const std::string& ending) {
    conversion.options.source = folder.string() + ending;
    conversion.options.force = true;
    conversion.run();
    CHECK(provenance_of(conversion).name == "hf:acme/tiny-1.0");
    return provenance_of(conversion).commit;
  };
  test::small_granite().write(folder / "snapshots" / "aaa");
  CHECK(commit_for("") == "aaa");
  test::small_granite().write(folder / "snapshots" / "bbb");
  CHECK_THROWS_WITH(commit_for(""), mentions("@aaa, @bbb"));

  std::filesystem::create_directories(folder / "refs" / "refs" / "pr");
  test::write_bytes(folder / "refs" / "main", "bbb\r\n");
  test::write_bytes(folder / "refs" / "refs" / "pr" / "1", "aaa");
  CHECK(commit_for("/") == "bbb");
  CHECK(commit_for("@refs/pr/1") == "aaa");
  CHECK(commit_for("@aaa") == "aaa");
  CHECK(commit_for("/snapshots/aaa/") == "aaa");
  CHECK_THROWS_WITH(commit_for("@v9"), mentions("no snapshot of the revision v9"));

  std::filesystem::create_symlink("../../blobs/lost", folder / "snapshots" / "bbb" / "generation_config.json");
  CHECK_THROWS_WITH(commit_for(""), mentions("generation_config.json is a symbolic link to a file that is missing"));
}

TEST_CASE("of a plain directory, only the shards' sizes are recorded") {
  const test::Conversion conversion(test::small_granite());
  conversion.run();
  const std::uint64_t bytes = std::filesystem::file_size(conversion.source / "model.safetensors");
  CHECK(provenance_of(conversion) == Provenance{.shard_bytes = {{"model.safetensors", bytes}}});
}

}  // namespace
}  // namespace waste::convert
