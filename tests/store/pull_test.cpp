// The store as a library, against the loopback hub.

#include "convert/convert.hpp"
#include "store/download_journal.hpp"
#include "store/layout.hpp"
#include "store/removal.hpp"
#include "support/directory_lock.hpp"
#include "tests/store/fixtures.hpp"

namespace waste::test {
namespace {

namespace fs = std::filesystem;
using How = store::Pulled::How;

void check_same_files(const fs::path& expected, const fs::path& got) {
  for (const fs::directory_entry& file : fs::directory_iterator(expected)) {
    CAPTURE(file.path());
    CHECK((read_bytes(file.path()) == read_bytes(got / file.path().filename())));
  }
}

/// Stops the pull as soon as `phase` has done anything.
store::PullOptions stopping_in(const std::string& phase) {
  const std::stop_source source;
  store::PullOptions options;
  options.piece_bytes = 4096;
  options.stop = source.get_token();
  options.meter = [source, phase](const std::string& begun) -> Progress {
    return [stopper = source, stops = begun == phase](std::uint64_t, std::uint64_t) mutable {
      if (stops) stopper.request_stop();
    };
  };
  return options;
}

store::Removal remove_named(const Newcomer& user, const std::string& name) {
  const std::optional<store::Entry> entry = user.store.find(name);
  REQUIRE(entry);
  return store::remove_model(user.store, entry.value_or(store::Entry()));
}

}  // namespace

TEST_CASE("a model has one folder, however its name is written") {
  const auto folder = [](std::string_view text) {
    return store::parse_model_name(text).value_or(store::ModelName()).folder;
  };
  for (const char* text :
       {"qwen3.6-35b", "Qwen3.6-35B", "qwen3.6:35b", "qwen3.6-35b:latest", "Qwen3.6-35B-A3B", "hf:Qwen/Qwen3.6-35B-A3B",
        "hf:qwen/qwen3.6-35b-a3b@main", "hf://Qwen/Qwen3.6-35B-A3B", "https://huggingface.co/Qwen/Qwen3.6-35B-A3B",
        "hf.co/Qwen/Qwen3.6-35B-A3B/", "https://huggingface.co/Qwen/Qwen3.6-35B-A3B.git",
        "https://www.huggingface.co/Qwen/Qwen3.6-35B-A3B?library=transformers#use",
        "https://huggingface.co/Qwen/Qwen3.6-35B-A3B/blob/main/config.json",
        "huggingface.co/Qwen/Qwen3.6-35B-A3B/discussions/7"}) {
    CAPTURE(text);
    CHECK(folder(text) == "Qwen3.6-35B-A3B.waste");
  }
  CHECK(folder("hf:other/Qwen3.6-35B-A3B") == "other--Qwen3.6-35B-A3B.waste");
  CHECK(folder("https://huggingface.co/a/b/tree/refs%2Fpr%2F1") == "a--b@refs%2Fpr%2F1.waste");
  CHECK(store::model_in_folder("a--b@refs%2Fpr%2F1.waste").value_or(store::ModelName()).name == "hf:a/b@refs/pr/1");
  CHECK(folder("qwen3").empty());
  for (const char* text : {"hf:a", "hf:../b", "hf:a/b/c", "https://example.com/a/b", "https://huggingface.co/Qwen",
                           "https://huggingface.co/datasets/a/b"}) {
    CHECK_THROWS_WITH(store::parse_model_name(text), mentions("hf:OWNER/NAME"));
  }
}

TEST_CASE("a checkpoint is converted once, to the bytes that convert makes") {
  const Newcomer user;
  small_granite().write(user.repository.path());
  const store::Pulled first = user.pull();
  CHECK(first.how == How::converted);
  CHECK(first.entry.name == FakeHub::model);
  CHECK(first.entry.commit == "abc123");
  CHECK(std::distance(fs::directory_iterator(user.store.directory()), {}) == 1);
  convert::convert({.source = FakeHub::model, .output = user.home / "direct"});
  check_same_files(user.home / "direct", first.entry.path);

  const std::size_t requests = user.hub.requests().size();
  CHECK(user.pull().how == How::already_there);
  CHECK_THROWS_WITH(user.pull({.widths = {.trunk_bits = 4}}), mentions("--force"));
  CHECK(user.hub.requests().size() == requests);
  for (const char* name : {"model", "owner/model", "hf:Owner/Model", "model:latest"}) CHECK(user.store.find(name));
}

TEST_CASE("a stopped conversion is not ready, and goes on at the widths that it began with") {
  const Newcomer user;
  small_granite().write(user.repository.path());
  store::PullOptions stopping = stopping_in("converting the experts");
  stopping.widths = {.format = kernels::ExpertFormat::nibble(2), .trunk_bits = 4};
  CHECK_THROWS_WITH(user.pull(stopping), mentions("stopped"));
  CHECK(!user.store.list().at(0).ready);
  CHECK(!exists(user.pulled));

  std::string notes;
  CHECK(user.pull({.on_note = [&](std::string_view line) { notes += line; }}).entry.ready);
  CHECK_THAT(notes, mentions("resuming"));
  CHECK_THAT(describe(user.pulled).quantization, mentions("nibble-2") && mentions("Q4G"));
}

TEST_CASE("a ready-made container arrives whole, be it ours or WASTE's") {
  const Newcomer user;
  const TinyModel ours(tiny_olmoe);
  const int kind = GENERATE(0, 1, 2);
  copy_container(kind == 0 ? ours.path() : data_dir() / (kind == 1 ? "v0-vq3r.waste" : "v1-nibble.waste"),
                 user.repository.path());
  if (kind == 1) write_bytes(user.repository / "chat.json", "{}");
  CHECK(user.pull({.piece_bytes = 8192}).how == How::downloaded);
  check_same_files(user.repository.path(), user.pulled);
  CHECK(remove_named(user, "model").kept.empty());
  CHECK(fs::is_empty(user.store.directory()));
  CHECK_THROWS_WITH(user.pull({.widths = {.trunk_bits = 4}}), mentions("ready-made"));
  CHECK(fs::is_empty(user.store.directory()));
}

TEST_CASE("a download goes on from its last byte, at the commit that it began with") {
  Newcomer user;
  copy_container(TinyModel(tiny_olmoe).path(), user.repository.path());
  user.meddle = [](const FakeHub::Request& request, FakeHub::Answer& answer) {
    if (request.file == "trunk.bin" && request.range.starts_with("bytes=16384-")) answer.status = 400;
  };
  CHECK_THROWS_WITH(user.pull({.piece_bytes = 8192}), mentions("trunk.bin") && mentions("400"));
  CHECK(!user.store.list().at(0).ready);
  const std::size_t earlier = user.hub.requests().size();
  const std::size_t gets_of_bank = user.gets_of("experts-L0.bin");
  user.meddle = nullptr;

  const bool damaged_meanwhile = GENERATE(false, true);
  if (damaged_meanwhile) flip_byte(store::partial_of(user.pulled) / "container/trunk.bin", 100);
  user.pull({.piece_bytes = 8192});
  check_same_files(user.repository.path(), user.pulled);
  CHECK(user.gets_of("experts-L0.bin") == gets_of_bank);
  bool began_again = false;
  const std::vector<FakeHub::Request> requests = user.hub.requests();
  for (const FakeHub::Request& request : std::span(requests).subspan(earlier)) {
    CHECK(request.revision == "abc123");
    began_again = began_again || (request.file == "trunk.bin" && request.range.starts_with("bytes=0-"));
  }
  CHECK(began_again == damaged_meanwhile);
}

TEST_CASE("a file that arrives damaged never reaches the store, and is the only one fetched again") {
  Newcomer user;
  // WASTE's trunk has no checksum, so only the hub's hash can tell. A mirror without hashes leaves it to the seal.
  const auto [container, file, has_hashes] =
      GENERATE(table<std::string, std::string, bool>({{"v0-vq3r.waste", "trunk.bin", true},
                                                      {"v2-nibble.waste", "experts-L1.bin", false},
                                                      {"v2-nibble.waste", "trunk.bin", false}}));
  copy_container(data_dir() / container, user.repository.path());
  copy_container(data_dir() / container, user.repository / "bad");
  flip_byte(user.repository / "bad" / file, 100);
  bool is_faulty = true;
  user.meddle = [&, faulty = file, is_tagged = has_hashes](const FakeHub::Request& request, FakeHub::Answer& answer) {
    if (!is_tagged) answer.etag = "\"plain\"";
    if (is_faulty && request.file == faulty) answer.folder = "bad";
  };
  CHECK_THROWS_WITH(user.pull(), mentions(file) && mentions("run the same command"));
  CHECK(!exists(user.pulled));

  is_faulty = false;
  user.pull();
  check_same_files(data_dir() / container, user.pulled);
  CHECK(user.gets_of(file) == 2);
  CHECK(user.gets_of("codebooks.bin") == 1);
}

TEST_CASE("a repository that cannot be used is refused before any weights, and leaves nothing") {
  const Newcomer user;
  std::string cause = "neither a checkpoint's config.json nor";
  SECTION("empty") {}
  SECTION("without a bank") {
    copy_container(data_dir() / "v2-nibble.waste", user.repository.path());
    fs::remove(user.repository / "experts-L2.bin");
    cause = "experts-L2.bin is missing";
  }
  SECTION("with a bank that would overwrite another file") {
    copy_container(data_dir() / "v0-vq3r.waste", user.repository.path());
    nlohmann::json manifest = json_file(user.repository / "manifest.json");
    manifest["layers"]["1"]["file"] = "pulled.json";
    write_bytes(user.repository / "manifest.json", manifest.dump());
    cause = "which pull does not write";
  }
  CHECK_THROWS_WITH(user.pull(), mentions(cause));
  CHECK(user.gets_of("trunk.bin") == 0);
  CHECK(fs::is_empty(user.store.directory()));
}

TEST_CASE("--force keeps the old model until the new one is whole, and the user's files after that") {
  const Newcomer user;
  const TinyModel old_one(tiny_olmoe);
  const TinyModel new_one(tiny_granite_moe);
  copy_container(old_one.path(), user.repository.path());
  user.pull();
  write_bytes(user.pulled / "notes.txt", "mine");
  copy_container(new_one.path(), user.repository.path());

  store::PullOptions stopping = stopping_in("downloading");
  stopping.force = true;
  CHECK_THROWS_WITH(user.pull(stopping), mentions("stopped"));
  check_same_files(old_one.path(), user.pulled);
  CHECK(user.store.find("model").value_or(store::Entry()).ready);

  user.pull({.force = true});
  check_same_files(new_one.path(), user.pulled);
  CHECK(read_bytes(user.pulled / "notes.txt") == "mine");
  CHECK(user.store.list().size() == 1);
}

TEST_CASE("removal takes only what the store made") {
  const Newcomer user;
  const TinyModel outside(tiny_olmoe);
  copy_container(outside.path(), user.repository.path());
  user.pull();

  SECTION("not the user's files, nor what a link leads to") {
    write_bytes(user.pulled / "notes.txt", "mine");
    write_bytes(user.pulled / "chat.json", R"({"mine": 1})");
    fs::create_directory_symlink(outside.path(), user.pulled / "more");
    fs::remove(user.pulled / "trunk.bin");
    fs::create_symlink(outside / "trunk.bin", user.pulled / "trunk.bin");
    CHECK(remove_named(user, "model").kept.size() == 4);
    CHECK(std::distance(fs::directory_iterator(user.pulled), {}) == 3);
    CHECK(user.store.list().empty());
    user.pull();
    CHECK(read_bytes(user.pulled / "chat.json") == R"({"mine": 1})");
  }
  SECTION("of a linked model, the link") {
    fs::create_directory_symlink(outside.path(), user.store.directory() / "linked.waste");
    CHECK(remove_named(user, "linked").freed_bytes == 0);
    CHECK(!user.store.find("linked"));
  }
  SECTION("not a container that the user put there, whatever it is called") {
    fs::remove(user.pulled / "pulled.json");
    CHECK_THROWS_WITH(remove_named(user, "model"), mentions("yours to delete"));
    CHECK_THROWS_WITH(user.pull({.force = true}), mentions("will not replace it"));
    check_same_files(outside.path(), user.pulled);
  }
  SECTION("nothing while a pull is at work") {
    fs::create_directory(store::partial_of(user.pulled));
    const DirectoryLock working(store::partial_of(user.pulled), "pull");
    CHECK_THROWS_WITH(remove_named(user, "model"), mentions("another pull"));
    CHECK_THROWS_WITH(user.pull({.force = true}), mentions("another pull"));
    check_same_files(outside.path(), user.pulled);
  }
  SECTION("an unfinished pull too") {
    store::PullOptions stopping = stopping_in("downloading");
    stopping.force = true;
    CHECK_THROWS(user.pull(stopping));
    CHECK(remove_named(user, "model").freed_bytes > 0);
    CHECK(fs::is_empty(user.store.directory()));
  }
  check_same_files(user.repository.path(), outside.path());
}

TEST_CASE("a receipt and a download's journal of version 1 are read") {
  const store::Receipt receipt = store::read_receipt(data_dir() / "store-v1").value_or(store::Receipt());
  CHECK(receipt.source == "hf:owner/model");
  CHECK(receipt.commit == "abc123");
  CHECK(receipt.chat_crc == 2745614147U);
  const store::DownloadJournal journal = store::read_download_journal(data_dir() / "store-v1/download.json");
  CHECK(journal.origin.commit == "abc123");
  CHECK(journal.files.at("trunk.bin").done_bytes == 4096);
  CHECK(journal.files.at("trunk.bin").info == checkpoint::FileInfo{70000, "first"});
}

}  // namespace waste::test
