#include "engine/draft/speculation.hpp"
#include "tests/engine/helpers.hpp"

namespace waste::test {
namespace {

std::vector<Token> guessed_after(const std::vector<Token>& content) {
  const engine::Draft draft = engine::RepeatDrafter().guess(content);
  return {draft.tokens.begin(), draft.tokens.begin() + static_cast<std::ptrdiff_t>(draft.count)};
}

TEST_CASE("the drafter goes on from the longest repeat, and round a short cycle") {
  CHECK(guessed_after({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 2, 0, 1, 2}) == std::vector<Token>{3, 4, 5, 6, 7, 8, 9});
  CHECK(guessed_after({9, 1, 2, 1, 2}) == std::vector<Token>{1, 2, 1, 2, 1, 2, 1});
  CHECK(guessed_after({1, 2, 3}).empty());
  CHECK(guessed_after({}).empty());
}

TEST_CASE("automatic drafts stop when guesses fail or rows are dear, and start again") {
  engine::Draft draft{.count = max_draft};
  draft.grade.fill(engine::Draft::grades - 1);
  engine::DraftPolicy policy(std::nullopt, false);
  const auto note_guesses = [&](bool are_right) {
    for (int i = 0; i < 100; ++i) policy.note_guess(draft.grade[0], are_right);
  };
  note_guesses(false);
  CHECK(policy.worth_checking(draft) == 0);
  note_guesses(true);
  CHECK(policy.worth_checking(draft) == max_draft);

  policy.note_step(1, 1, 0.1);
  for (int i = 0; i < 20; ++i) policy.note_step(8, 1, 0.8);
  CHECK(policy.worth_checking(draft) == 0);
  for (int i = 0; i < 200; ++i) policy.note_step(1, 1, 0.1);
  CHECK(policy.worth_checking(draft) > 0);
  CHECK(engine::DraftPolicy(3, false).worth_checking(draft) == 3);
}

TEST_CASE("guesses stop at the end of the context, and a draft longer than the most is refused") {
  const TinyModel model;
  EngineOptions options = small_options();
  options.context = 24;
  options.draft = max_draft;
  const Engine engine(model.path(), options);
  Session session(engine);
  session.prefill(random_prompt(4));
  GenerateOptions one_token;
  one_token.logit_bias = {{'a', 100}};
  CHECK(session.generate(one_token).tokens == std::vector<Token>(20, 'a'));
  CHECK(engine.stats().decode_steps < 10);
  options.draft = max_draft + 1;
  check_refusal([&] { plan(model.path(), options); }, ErrorCode::invalid_argument, "at most 7");
}

TEST_CASE("what a schema forces shares steps, with drafts off too") {
  const TinyModel model;
  EngineOptions options = small_options();
  options.draft = 0;
  const Engine engine(model.path(), options);
  Session session(engine);
  session.prefill(random_prompt(4));
  GenerateOptions json;
  json.schema = R"({"const": {"a rather long name": "and a value to go with it"}})";
  const Reply reply = session.generate(json);
  CHECK(reply.text == R"({"a rather long name": "and a value to go with it"})");
  CHECK(reply.reason == StopReason::end_token);
  CHECK(engine.stats().decode_steps <= reply.tokens.size() / 8 + 2);
}

}  // namespace
}  // namespace waste::test
