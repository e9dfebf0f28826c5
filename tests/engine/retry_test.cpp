// A prompt that is stopped, and asked for again.

#include <thread>

#include "tests/engine/helpers.hpp"

namespace waste::test {
namespace {

/// The shortest try there is: stopped at its first report of progress. Whether it finished all the same.
bool try_briefly(Session& session, const Prompt& prompt) {
  std::stop_source stop;
  const auto error = error_from(
      [&] { session.prefill(prompt, {[&](std::uint64_t, std::uint64_t) { stop.request_stop(); }}, stop.get_token()); });
  if (error) REQUIRE(error->code() == ErrorCode::cancelled);
  return !error;
}

EngineOptions for_retries() {
  EngineOptions options = small_options();
  options.batch = 16;
  options.sessions = 3;
  return options;
}

}  // namespace

TEST_CASE(
    "every try of a prompt advances, even at the floor and whatever runs between them, and the bits are the same") {
  const TinyModel model(GENERATE(tiny_k3, tiny_granite_moe));
  EngineOptions options = for_retries();
  if (GENERATE(false, true)) options.budget_bytes = plan(model.path(), options).floor_bytes;
  const Engine engine(model.path(), options);
  const std::vector<Prompt> prompts{random_prompt(30, 1), random_prompt(30, 2)};
  Session first(engine), second(engine), talker(engine);
  talker.prefill(random_prompt(2, 3));

  const std::size_t sublayers_in_both_steps = 2 * (2 * engine.info().layers);
  std::size_t tries = 0;
  for (bool done = false; !done; talker.generate(exactly(1))) {
    REQUIRE(++tries <= sublayers_in_both_steps);
    done = try_briefly(first, prompts[0]);
    CHECK(try_briefly(second, prompts[1]) == done);
  }
  CHECK(tries > engine.info().layers);
  CHECK(engine.stats().prefill_tokens == 2 + 30 + 30);
  CHECK((copy_of(first.logits()) == fresh_logits(model.path(), prompts[0], options)));
  CHECK((copy_of(second.logits()) == fresh_logits(model.path(), prompts[1], options)));
}

TEST_CASE("sessions that pause, resume and generate at once get the logits they get alone", "[threads]") {
  const TinyModel model(GENERATE(tiny_k3, tiny_granite_moe));
  constexpr unsigned clients = 3;
  EngineOptions options = for_retries();
  options.sessions = clients + 1;
  options.snapshots = true;
  Rig rig(model.path(), options);
  const auto client = [&](unsigned index) {
    engine::Sequence sequence(rig.core);
    const Prompt prompt = random_prompt(10 + 7 * index, index);
    for (bool done = false; !done;) {
      std::stop_source stop;
      const PrefillOptions give_up{[&](std::uint64_t, std::uint64_t) { stop.request_stop(); }};
      done = !error_from([&] { sequence.prefill(prompt, give_up, stop.get_token()); });
    }
    engine::generate(sequence, exactly(6), {}, {});
    return copy_of(sequence.logits({}));
  };

  std::vector<Logits> together(clients);
  {
    std::vector<std::jthread> threads;
    threads.reserve(clients);
    for (unsigned i = 0; i < clients; ++i) threads.emplace_back([&, i] { together[i] = client(i); });
  }
  for (unsigned i = 0; i < clients; ++i) {
    Rig alone(model.path(), options);
    alone.reply(random_prompt(10 + 7 * i, i), 6);
    CHECK((together[i] == copy_of(alone.sequence->logits({}))));
  }
}

TEST_CASE("a paused prompt leaves no trace in another prompt or a saved session") {
  const TinyModel model(GENERATE(tiny_kimi_linear, tiny_granite_moe));
  const Engine engine(model.path(), for_retries());
  const Prompt prompt = random_prompt(14);
  Prompt other = prompt;
  GENERATE(true, false) ? other.tokens.pop_back() : other.tokens.push_back(7);

  Session session(engine), loaded(engine);
  session.prefill(random_prompt(5));
  REQUIRE_FALSE(try_briefly(session, prompt));
  const TempDir dir;
  session.save(dir / "talk");
  loaded.load(dir / "talk");
  CHECK((copy_of(loaded.logits()) == fresh_logits(model.path(), prompt, for_retries())));
  CHECK((logits_after(session, other) == fresh_logits(model.path(), other, for_retries())));
}

TEST_CASE("a paused prompt still leaves its snapshots") {
  const TinyModel model(tiny_kimi_linear);
  EngineOptions options = for_retries();
  options.snapshots = true;
  const Engine engine(model.path(), options);
  Prompt prompt = random_prompt(14);
  prompt.boundaries = {8};
  Session session(engine), other(engine);
  for (unsigned seed = 2; !try_briefly(session, prompt); ++seed) other.prefill(random_prompt(3, seed));

  prompt.tokens[10] ^= 1;
  CHECK(other.prefill(prompt) == 8);
  CHECK((copy_of(other.logits()) == fresh_logits(model.path(), prompt, options)));
}

}  // namespace waste::test
