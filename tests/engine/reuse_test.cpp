// Prefix reuse, snapshots and saved conversations.

#include "tests/engine/helpers.hpp"

namespace waste::test {
namespace {

/// Messages of 20 tokens with the given seeds, then 3 tokens that open the reply.
Prompt conversation(std::initializer_list<unsigned> messages) {
  Prompt prompt;
  for (const unsigned seed : messages) {
    std::ranges::copy(random_prompt(20, seed).tokens, std::back_inserter(prompt.tokens));
    prompt.boundaries.push_back(prompt.tokens.size());
  }
  prompt.tokens.insert(prompt.tokens.end(), {260, 261, 262});
  return prompt;
}

EngineOptions with_snapshots(const std::filesystem::path& state_dir = {}) {
  EngineOptions options = small_options();
  options.snapshots = true;
  options.state_dir = state_dir;
  return options;
}

std::uint64_t bytes_in(const TempDir& dir) {
  std::uint64_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(dir.path())) bytes += file.file_size();
  return bytes;
}

}  // namespace

TEST_CASE("a follow-up, a retry and an edit compute only what is new, and give a fresh engine's logits") {
  const TinyModel model(GENERATE(tiny_kimi_linear, tiny_k3, tiny_granite_moe));
  const Engine engine(model.path(), with_snapshots());
  const auto reused_for = [&](const Prompt& prompt) {
    Session session(engine);
    const std::size_t reused = session.prefill(prompt);
    CHECK((copy_of(session.logits()) == fresh_logits(model.path(), prompt)));
    session.generate(exactly(2));
    return reused;
  };
  CHECK(reused_for(conversation({1, 2})) == 0);
  CHECK(reused_for(conversation({1, 2})) == 40);
  CHECK(reused_for(conversation({1, 2, 3, 4})) == 40);
  CHECK(reused_for(conversation({1, 2, 3, 5})) == 60);
  CHECK(reused_for(conversation({1, 6})) == 20);
  CHECK(engine.stats().reused_tokens == 160);
}

TEST_CASE("without snapshots a session still continues from its own state") {
  const TinyModel model;
  Session session{Engine(model.path(), small_options())};
  session.prefill(random_prompt(10));
  CHECK(session.prefill(random_prompt(10)) == 10);
  session.generate(exactly(4));
  Prompt longer = session.content();
  longer.tokens.push_back(7);
  CHECK(session.prefill(longer) == 13);
  CHECK(session.prefill(random_prompt(10)) == 0);
}

TEST_CASE("snapshots give way to newer ones when their memory is full") {
  const TinyModel model;
  Session session{Engine(model.path(), with_snapshots())};
  for (unsigned seed = 1; seed <= 40; ++seed) session.prefill(conversation({seed}));
  CHECK(session.prefill(conversation({39})) == 20);
  CHECK(session.prefill(conversation({1})) == 0);
}

TEST_CASE("a state directory serves a restarted engine, and damage there only costs time") {
  const TinyModel model(GENERATE(tiny_kimi_linear, tiny_olmoe));
  const TempDir dir;
  const auto reused_after_restart = [&](const std::filesystem::path& path) {
    Session session{Engine(path, with_snapshots(dir.path()))};
    const std::size_t reused = session.prefill(conversation({1}));
    CHECK((copy_of(session.logits()) == fresh_logits(path, conversation({1}))));
    return reused;
  };
  CHECK(reused_after_restart(model.path()) == 0);
  CHECK(reused_after_restart(model.path()) == 20);
  CHECK(reused_after_restart(TinyModel(tiny_kimi_linear, {.seed = 9}).path()) == 0);

  for (const auto& file : std::filesystem::directory_iterator(dir.path())) {
    std::string bytes = read_bytes(file);
    bytes.back() ^= 1;
    write_bytes(file, bytes);
  }
  CHECK(reused_after_restart(model.path()) == 0);
  CHECK(reused_after_restart(model.path()) == 20);
}

TEST_CASE("a state directory takes snapshots too large for memory, privately, and only for the same rounding") {
  const TinyModel model;
  const TempDir dir;
  EngineOptions options = with_snapshots(dir.path());
  options.budget_bytes = plan(model.path(), options).resident_floor_bytes;
  const auto reused_after_restart = [&] {
    return Session(Engine(model.path(), options)).prefill(conversation({1, 2}));
  };
  REQUIRE(plan(model.path(), options).snapshot_bytes == 0);
  CHECK(reused_after_restart() == 0);
  CHECK(reused_after_restart() == 40);
  CHECK(
      (fresh_logits(model.path(), conversation({1, 3}), options) == fresh_logits(model.path(), conversation({1, 3}))));
#ifndef _WIN32  // whose lists of access are tested with io/
  using std::filesystem::perms;
  CHECK(std::filesystem::directory_iterator(dir.path())->status().permissions() ==
        (perms::owner_read | perms::owner_write));
#endif

  options.batch = 1;
  CHECK(reused_after_restart() == 0);
}

TEST_CASE("a state directory stays under its cap and leaves other files alone") {
  const TinyModel model;
  const TempDir dir;
  const std::string ours = "0123456789abcdef-portable-matmul-f32-0123456789abcdef.waste-snapshot";
  const std::vector<std::string> others{"notes.txt", "my.waste-snapshot", "about.waste-snapshot.txt", ours + ".bak"};
  for (const std::string& name : others) write_bytes(dir / name, "");
  write_bytes(dir / (ours + ".0123abcd.tmp"), "");
  EngineOptions options = with_snapshots(dir.path());
  options.state_dir_bytes = 100 * kib;
  Session session{Engine(model.path(), options)};
  for (unsigned seed = 1; seed <= 8; ++seed) session.prefill(conversation({seed}));
  CHECK(bytes_in(dir) > 50 * kib);
  CHECK(bytes_in(dir) <= options.state_dir_bytes);
  for (const std::string& name : others) CHECK(std::filesystem::exists(dir / name));
  CHECK_FALSE(std::filesystem::exists(dir / (ours + ".0123abcd.tmp")));
}

TEST_CASE("a loaded session goes on exactly as the saved one, computing nothing again") {
  const TinyModel model(GENERATE(tiny_k3, tiny_qwen3_moe));
  const TempDir dir;
  Session saved{Engine(model.path(), small_options())};
  saved.prefill(conversation({1, 2}));
  saved.generate(exactly(GENERATE(0, 3)));
  saved.save(dir / "talk", "a note");

  const Engine engine(model.path(), small_options());
  Session loaded(engine);
  CHECK(loaded.load(dir / "talk") == "a note");
  CHECK(loaded.content().tokens == saved.content().tokens);
  CHECK(loaded.content().boundaries == saved.content().boundaries);
  CHECK((copy_of(loaded.logits()) == copy_of(saved.logits())));
  CHECK(engine.stats().prefill_tokens == 0);

  EngineOptions half = small_options();
  half.kv_f16 = true;
  Session other{Engine(model.path(), half)};
  other.load(dir / "talk");
  CHECK((copy_of(other.logits()) == fresh_logits(model.path(), saved.content(), half)));
}

TEST_CASE("a damaged file, another model's or too long a one is refused, and the live session survives") {
  const TinyModel model;
  const TempDir dir;
  EngineOptions options = small_options();
  options.context = 32;
  Session session{Engine(model.path(), options)};
  session.prefill(random_prompt(8, 2));
  session.save(dir / "good");
  const std::string good = read_bytes(dir / "good");
  const Logits live = logits_after(session, random_prompt(5));

  for (std::size_t at = 0; at < good.size(); at += 1 + at / 8) {
    std::string bad = good;
    bad[at] ^= 4;
    for (const std::string& bytes : {bad, good.substr(0, at)}) {
      write_bytes(dir / "bad", bytes);
      CHECK_THROWS_WITH(session.load(dir / "bad"), mentions((dir / "bad").string()));
    }
  }
  const auto save_from = [&](const std::filesystem::path& path, std::size_t tokens) {
    Session other{Engine(path, small_options())};
    other.prefill(random_prompt(tokens));
    other.save(dir / "other");
  };
  save_from(TinyModel(tiny_kimi_linear, {.seed = 4}).path(), 8);
  check_refusal([&] { session.load(dir / "other"); }, ErrorCode::bad_file, "another model");
  save_from(model.path(), 33);
  check_refusal([&] { session.load(dir / "other"); }, ErrorCode::context_full, "raise --ctx");
  check_refusal([&] { session.save(dir / "absent" / "file"); }, ErrorCode::io, "absent");

  CHECK(session.content().tokens == random_prompt(5).tokens);
  CHECK((copy_of(session.logits()) == live));
}

}  // namespace waste::test
