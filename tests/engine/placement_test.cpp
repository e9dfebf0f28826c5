// Placement never changes the answer.

#include <latch>
#include <thread>

#include "tests/engine/helpers.hpp"

namespace waste::test {

TEST_CASE("logits are bit-identical under random budgets, depths, batches, threads and completion orders") {
  const std::size_t family = GENERATE(range<std::size_t>(0, tiny_configs.size()));
  const TinyModel model(tiny_configs[family],
                        {.format = family % 2 == 0 ? kernels::ExpertFormat::vq(3) : kernels::ExpertFormat::nibble(3)});
  const Prompt prompt = random_prompt(70);
  const Logits expected = Rig(model.path(), small_options(), 1).reply(prompt, 4);

  for (unsigned seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](std::size_t most) { return seed == 0 ? 1 : 1 + random() % most; };
    EngineOptions options = small_options();
    options.batch = 1 + up_to(80);
    options.pipeline = {.threads = up_to(4),
                        .io_depth = up_to(8),
                        .fetch_queue = up_to(16),
                        .ready_queue = up_to(8),
                        .merge_queue = up_to(8),
                        .prefetch_distance = seed % 4,
                        .prefetch_width = up_to(5) - 1,
                        .cache_bytes = (up_to(20) - 1) * 16 * kib,
                        .serial = seed == 5};
    const MemoryPlan bounds = plan(model.path(), options);
    options.budget_bytes = bounds.floor_bytes + (bounds.recommended_bytes - bounds.floor_bytes) * (up_to(8) - 1) / 7;

    CAPTURE(family, seed);
    Rig rig(model.path(), options, options.pipeline.threads);
    rig.disk->shuffle(seed);
    rig.disk->shorten(seed % 2 * 5000);
    CHECK((rig.reply(prompt, 4) == expected));
  }
}

TEST_CASE("a budget at the floor streams the trunk, says so, and gives the same logits on every back end") {
  const TinyModel model(tiny_k3);
  const Prompt prompt = random_prompt(40);
  const Logits expected = fresh_logits(model.path(), prompt);

  EngineOptions options = small_options();
  options.pipeline.io = GENERATE(IoBackend::automatic, IoBackend::threads);
  options.pipeline.direct_io = GENERATE(true, false);
  options.budget_bytes = plan(model.path(), options).floor_bytes;
  std::string notes;
  options.on_note = [&](std::string_view note) { notes += note; };
  const Engine engine(model.path(), options);
  Session session(engine);

  CHECK(engine.plan().streamed_trunk_bytes > engine.plan().trunk_bytes / 2);
  CHECK_THAT(notes, mentions("read for every token"));
  CHECK((logits_after(session, prompt) == expected));
}

TEST_CASE("generating agrees with prefilling the same tokens") {
  const TinyModel model(GENERATE(from_range(tiny_configs)));
  EngineOptions options = small_options();
  options.pipeline.isa = Isa::portable;
  Session session{Engine(model.path(), options)};
  session.prefill(random_prompt(5));
  session.generate(exactly(12));
  CHECK(relative_error(session.logits(), fresh_logits(model.path(), session.content(), options)) < 1e-4);
}

TEST_CASE("sessions that generate together share steps and get the logits they get alone", "[threads]") {
  const TinyModel model(GENERATE(tiny_kimi_linear, tiny_k3, tiny_qwen3_moe));
  constexpr std::size_t clients = 4;
  EngineOptions options = small_options();
  options.sessions = clients;
  const Engine engine(model.path(), options);
  const auto client = [&](std::size_t index, std::latch* start) {
    Session session(engine);
    session.prefill(random_prompt(3 + 5 * index, index));
    Logits all;
    session.generate(exactly(30), [&](const Piece& piece) {
      if (start != nullptr && all.empty()) start->arrive_and_wait();
      all.insert(all.end(), piece.logits.begin(), piece.logits.end());
    });
    return all;
  };

  std::vector<Logits> together(clients);
  {
    std::latch start(clients);
    std::vector<std::jthread> threads;
    threads.reserve(clients);
    for (std::size_t i = 0; i < clients; ++i) threads.emplace_back([&, i] { together[i] = client(i, &start); });
  }
  CHECK(engine.stats().decode_steps < engine.stats().decode_tokens);
  for (std::size_t i = 0; i < clients; ++i) CHECK((together[i] == client(i, nullptr)));
}

TEST_CASE("two engines with different models run at once, each with the logits it gives alone", "[threads]") {
  const std::array<TinyModel, 2> models{TinyModel(tiny_k3), TinyModel(tiny_granite_moe)};
  const auto run = [&](std::size_t index) {
    Session session{Engine(models[index].path(), small_options())};
    session.prefill(random_prompt(50));
    session.generate(exactly(20));
    return copy_of(session.logits());
  };
  std::array<Logits, 2> together;
  {
    const std::jthread other([&] { together[1] = run(1); });
    together[0] = run(0);
  }
  CHECK((together[0] == run(0)));
  CHECK((together[1] == run(1)));
}

TEST_CASE("a half-precision attention cache takes less memory and stays close") {
  const TinyModel model(GENERATE(tiny_kimi_linear, tiny_olmoe));
  EngineOptions half = small_options();
  half.kv_f16 = true;
  CHECK(plan(model.path(), half).state_bytes < plan(model.path(), small_options()).state_bytes);
  const double error =
      relative_error(fresh_logits(model.path(), random_prompt(9), half), fresh_logits(model.path(), random_prompt(9)));
  CHECK(error > 0);
  CHECK(error < 1e-2);
}

}  // namespace waste::test
