// Memory that is taken as it fills, and given back.

#include <atomic>
#include <thread>

#include "tests/engine/helpers.hpp"

namespace waste::test {
namespace {

using engine::MemoryPool;

struct Client {
  explicit Client(MemoryPool& pool)
      : borrower(pool,
                 [this] {
                   ++called_in;
                   loan.try_resize(10);
                 }),
        loan(borrower, 10) {}

  bool take(std::uint64_t bytes, const std::stop_token& stop = {}) {
    const MemoryPool::Borrower::Use in_use = borrower.use();
    return loan.resize(bytes, stop);
  }

  MemoryPool::Borrower borrower;
  MemoryPool::Loan loan;
  std::atomic<int> called_in = 0;
};

/// For what the engine's own thread does. False if it never happens.
bool eventually(const std::function<bool()>& has_happened) {
  for (int tries = 0; tries < 3000 && !has_happened(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return has_happened();
}

/// One small layer, so that long prompts are quick, with more experts than a tight budget holds.
constexpr std::string_view many_experts = R"({
  "model_type": "olmoe", "num_hidden_layers": 1, "hidden_size": 64, "vocab_size": 272, "rms_norm_eps": 1e-5,
  "eos_token_id": 258, "num_attention_heads": 1, "num_key_value_heads": 1, "rope_theta": 10000.0,
  "max_position_embeddings": 50000, "intermediate_size": 32, "num_experts": 1024, "num_experts_per_tok": 2,
  "norm_topk_prob": false})";

}  // namespace

TEST_CASE("the pool grants what was planned, and calls in the longest idle loan for the rest") {
  MemoryPool pool(100);
  Client first(pool), second(pool), third(pool);
  REQUIRE(first.take(60));
  REQUIRE(second.take(60));
  CHECK_FALSE(third.loan.try_resize(11));
  CHECK(third.loan.try_resize(10));

  CHECK_FALSE(third.take(111));
  CHECK(first.called_in == 0);
  CHECK(third.take(50));
  CHECK((first.called_in == 1 && second.called_in == 0));
  CHECK(pool.lent_bytes() == 10 + 60 + 50);

  const MemoryPool::Borrower::Use on_this_thread = second.borrower.use();
  CHECK_FALSE(first.take(70));
}

TEST_CASE("borrowers that all want more than is left take turns, and a stop ends the wait", "[threads]") {
  MemoryPool pool(100);
  std::atomic<int> granted = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Client client(pool);
        const MemoryPool::Borrower::Use in_use = client.borrower.use();
        for (std::uint64_t bytes = 11; bytes <= 110; ++bytes, std::this_thread::yield()) {
          granted += client.take(bytes) && pool.lent_bytes() <= 140 ? 1 : 0;
        }
        client.borrower.close();
      });
    }
  }
  CHECK(granted == 400);
  CHECK(pool.lent_bytes() == 0);

  Client busy(pool), asker(pool);
  const MemoryPool::Borrower::Use in_use = busy.borrower.use();
  REQUIRE(busy.take(110));
  std::optional<Error> error;
  std::jthread asking([&](const std::stop_token& stop) { error = error_from([&] { asker.take(20, stop); }); });
  asking.request_stop();
  asking.join();
  CHECK((error && error->code() == ErrorCode::cancelled));
}

TEST_CASE("the cache has what state and scratch do not use, and gets it back") {
  const TinyModel model(many_experts);
  EngineOptions options{.context = 2048, .batch = 1024};
  options.pipeline.threads = 2;
  options.budget_bytes = plan(model.path(), options).resident_floor_bytes;
  Rig rig(model.path(), options, 2, {.probe = [] { return engine::Headroom{}; }});
  const auto cache_bytes = [&] { return rig.core->stats().pipeline.cache_bytes; };
  const std::uint64_t empty = cache_bytes();
  CHECK(empty > rig.core->plan().expert_cache_bytes + mib);

  std::uint64_t least = empty;
  rig.sequence->prefill(random_prompt(1024), {[&](auto, auto) { least = std::min(least, cache_bytes()); }}, {});
  engine::generate(*rig.sequence, exactly(2), {}, {});
  const std::uint64_t with_state = cache_bytes();
  CHECK(least >= rig.core->plan().expert_cache_bytes);
  CHECK(with_state > least + 512 * kib);
  CHECK(with_state < empty - 512 * kib);

  rig.reply(random_prompt(3, 2), 2);
  CHECK(cache_bytes() > empty - 128 * kib);
}

TEST_CASE("an idle engine gives up its cache, then its snapshots, when the machine is short") {
  const TinyModel model(tiny_k3);
  std::atomic<std::uint64_t> available = 8 * gib;
  EngineOptions options = small_options();
  options.snapshots = true;
  Rig rig(model.path(), options, 2,
          {.probe = [&] { return engine::Headroom{{16 * gib, 16 * gib, available}}; }, .probe_interval = {}});
  const Prompt prompt = random_prompt(20);
  const std::vector<engine::Key> keys(prompt.tokens.begin(), prompt.tokens.end());
  rig.sequence->prefill(prompt, {}, {});
  REQUIRE(rig.core->snapshots().most_served(keys) == 19);

  available = 100 * mib;
  CHECK(eventually([&] { return rig.core->stats().pipeline.cache_bytes == rig.core->plan().min_expert_cache_bytes; }));
  CHECK(eventually([&] { return rig.core->snapshots().most_served(keys) == 0; }));
}

TEST_CASE("a context of 0 is the longest that the model and the budget allow, and raises no floor") {
  const TinyModel model(many_experts);
  EngineOptions options{.sessions = 4};
  const MemoryPlan usual = plan(model.path(), options);
  CHECK(usual.context == 4096);
  options.context = 0;
  options.budget_bytes = gib;
  const MemoryPlan roomy = plan(model.path(), options);
  CHECK(roomy.context == 50000);
  CHECK(roomy.floor_bytes < usual.floor_bytes + 64 * kib);

  options.budget_bytes = roomy.floor_bytes;
  CHECK(plan(model.path(), options).context == 4096);
  options.budget_bytes = roomy.resident_floor_bytes + 16 * mib;
  const MemoryPlan tight = plan(model.path(), options);
  CHECK(tight.context > 4096);
  CHECK(tight.context < 50000);
  CHECK(tight.context_bytes < 16 * mib);
}

TEST_CASE("sessions share the room for a long context, and one that lost its state computes it again") {
  const TinyModel model(many_experts);
  EngineOptions options{.context = 0, .batch = 64, .sessions = 2};
  options.budget_bytes = plan(model.path(), options).resident_floor_bytes;
  while (plan(model.path(), options).context == 4096) options.budget_bytes += 16 * kib;
  const Engine engine(model.path(), options);
  const std::size_t context = engine.plan().context;
  REQUIRE(context < 5000);

  Session first(engine), second(engine);
  const Logits expected = logits_after(first, random_prompt(context - 1));
  second.prefill(random_prompt(9, 2));
  CHECK(first.prefill(random_prompt(context - 1)) == context - 1);
  second.prefill(random_prompt(context, 2));
  CHECK(first.prefill(random_prompt(context - 1)) == 0);
  CHECK((copy_of(first.logits()) == expected));
}

TEST_CASE("an engine that is told to starts warm, privately, and a damaged list only costs that") {
  const TinyModel model;
  const TempDir cache;
  test::set_variable("XDG_CACHE_HOME", cache.path());
  const std::filesystem::path lists = cache / "waste-pipe" / "warm";
  EngineOptions options = small_options();
  const auto experts_read = [&](const TinyModel& which) {
    const Engine engine(which.path(), options);
    Session session(engine);
    session.prefill(random_prompt(3));
    session.generate(exactly(5));
    return engine.stats().pipeline.experts_missed + engine.stats().pipeline.experts_prefetched;
  };
  experts_read(model);
  CHECK(std::filesystem::is_empty(cache.path()));

  options.warm_start = true;
  CHECK(experts_read(model) > 0);
  CHECK(experts_read(model) == 0);
#ifndef _WIN32  // where a user's whole profile is private
  CHECK(std::filesystem::status(lists).permissions() == std::filesystem::perms::owner_all);
#endif
  CHECK_FALSE(std::filesystem::exists(model / "usage.waste"));

  write_bytes(*std::filesystem::directory_iterator(lists), "damaged");
  CHECK(experts_read(model) > 0);
  CHECK(experts_read(model) == 0);
  CHECK(experts_read(TinyModel(tiny_kimi_linear, {.seed = 9})) > 0);

  std::filesystem::remove_all(lists);
  const Engine never_closed(model.path(), options);
  Session(never_closed).prefill(random_prompt(3));
  CHECK(eventually([&] { return std::filesystem::exists(lists) && !std::filesystem::is_empty(lists); }));
  test::set_variable("XDG_CACHE_HOME", {});
}

}  // namespace waste::test
