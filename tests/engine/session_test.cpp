#include "tests/engine/helpers.hpp"
#include "tests/helpers/edit_container.hpp"

namespace waste::test {

TEST_CASE("a reply ends at its limit, an end token, a stop string or the end of the context") {
  const TinyModel model;
  EngineOptions options = small_options();
  options.context = 64;
  const Engine engine(model.path(), options);
  Session session(engine);
  const auto reply_to = [&](GenerateOptions how) {
    how.ignore_end_token = true;
    how.temperature = 1;
    how.seed = 3;
    session.prefill(random_prompt(4));
    std::string streamed;
    const Reply reply = session.generate(how, [&](const Piece& piece) { streamed += piece.text; });
    CHECK(streamed == reply.text);
    return reply;
  };

  const Reply whole = reply_to({.max_tokens = 1000});
  CHECK(whole.reason == StopReason::context_full);
  CHECK(whole.tokens.size() == 60);
  CHECK(session.generate().tokens.empty());

  const Reply short_one = reply_to({.max_tokens = 5});
  CHECK(short_one.reason == StopReason::max_tokens);
  CHECK(short_one.tokens == std::vector(whole.tokens.begin(), whole.tokens.begin() + 5));

  const Reply ended = reply_to({.stop_tokens = {whole.tokens[0]}});
  CHECK(ended.reason == StopReason::end_token);
  CHECK(ended.tokens.size() == 1);
  CHECK(ended.text.empty());

  const auto pair = std::ranges::adjacent_find(whole.tokens, [](Token a, Token b) { return a < 128 && b < 128; });
  REQUIRE(pair != whole.tokens.end());
  const std::string stop{static_cast<char>(pair[0]), static_cast<char>(pair[1])};
  const Reply stopped = reply_to({.stop_strings = {stop}});
  CHECK(stopped.reason == StopReason::stop_string);
  CHECK(stopped.text == whole.text.substr(0, whole.text.find(stop)));
}

TEST_CASE("without one in its config, Kimi's end token is the third after the ranks, whatever blank lines follow") {
  std::string config(tiny_kimi_linear);
  const std::string_view key = R"("eos_token_id": 258,)";
  const TinyModel model(config.erase(config.find(key), key.size()));
  write_bytes(model / "tokenizer.model", read_bytes(model / "tokenizer.model") + GENERATE("", "\n\n"));
  reseal(model.path());
  const engine::Core core(model.path(), small_options(), {});
  CHECK(core.end_tokens() == std::vector<Token>{257, 258});
}

TEST_CASE("generating in two calls gives the logits of one") {
  const TinyModel model;
  Session session{Engine(model.path(), small_options())};
  const auto after = [&](std::initializer_list<std::size_t> calls) {
    session.prefill(random_prompt(4));
    for (const std::size_t tokens : calls) session.generate(exactly(tokens));
    return copy_of(session.logits());
  };
  CHECK((after({3, 4}) == after({7})));
}

TEST_CASE("a prompt that cannot be taken leaves the session as it was") {
  const TinyModel model;
  const Engine engine(model.path(), small_options());
  Session session(engine);
  check_refusal([&] { session.generate(); }, ErrorCode::invalid_argument, "session is empty");
  const Logits before = logits_after(session, random_prompt(9));

  check_refusal([&] { session.prefill(random_prompt(257)); }, ErrorCode::context_full, "257 positions");
  check_refusal([&] { session.prefill({{1, 272}}); }, ErrorCode::invalid_argument, "token id 272");
  check_refusal([&] { session.prefill({}); }, ErrorCode::invalid_argument, "empty");
  check_refusal([&] { session.prefill({{1}, {{"cat.png", "bytes"}}}); }, ErrorCode::unsupported, "no vision tower");
  check_refusal([&] { Session{engine}; }, ErrorCode::busy, "sessions are in use");
  CHECK(session.content().tokens == random_prompt(9).tokens);
  CHECK((copy_of(session.logits()) == before));
}

TEST_CASE("using the engine from inside a step is an error, not a deadlock") {
  const TinyModel model;
  const Engine engine(model.path(), small_options());
  Session session(engine);
  const auto reenter = [&](std::size_t, std::span<const float>) { engine.save_usage(); };
  check_refusal([&] { session.prefill(random_prompt(3), {.on_logits = reenter}); }, ErrorCode::invalid_argument,
                "inside a step");
  CHECK(session.prefill(random_prompt(3)) == 0);
}

TEST_CASE("a container without a tokenizer takes ids") {
  const TinyModel model;
  std::filesystem::remove(model / "tokenizer.model");
  reseal(model.path());
  const Engine engine(model.path(), small_options());
  check_refusal([&] { engine.tokenizer(); }, ErrorCode::unsupported, "no tokenizer");
  Session session(engine);
  session.prefill(random_prompt(2));
  CHECK(session.generate(exactly(3)).tokens.size() == 3);
}

}  // namespace waste::test
