// Sessions on a model of noise of each family in tests/data/families. Their windows are far shorter than the prompts.

#include <barrier>
#include <nlohmann/json.hpp>
#include <thread>

#include "support/json.hpp"
#include "tests/engine/helpers.hpp"
#include "tests/families/small_release.hpp"

namespace waste::test {
namespace {

TinyModel noise_model_of(const std::string& family) { return TinyModel(small_release(family)); }

std::vector<std::string> families_with_published_configs() {
  std::vector<std::string> families;
  for (const auto& entry : std::filesystem::directory_iterator(data_dir() / "families")) {
    if (std::filesystem::exists(entry.path() / "published-config.json")) families.push_back(entry.path().filename());
  }
  return families;
}

/// Messages of the given lengths, then three tokens. Each message's length is its seed.
Prompt messages_of(std::initializer_list<unsigned> lengths) {
  Prompt prompt;
  for (const unsigned length : lengths) {
    std::ranges::copy(random_prompt(length, length).tokens, std::back_inserter(prompt.tokens));
    prompt.boundaries.push_back(prompt.tokens.size());
  }
  prompt.tokens.insert(prompt.tokens.end(), {1, 2, 3});
  return prompt;
}

EngineOptions options_for_snapshots(bool kv_f16) {
  EngineOptions options = small_options();
  options.snapshots = true;
  options.sessions = 2;
  options.kv_f16 = kv_f16;
  options.pipeline.threads = 1;
  return options;
}

/// All that a caller can see of some replies in one session, with these drafts.
struct Seen {
  std::vector<Token> tokens;
  Logits logits;
  std::vector<std::string> saved;
  Stats stats;

  Seen(const TinyModel& model, std::size_t draft, bool kv_f16) {
    EngineOptions options = options_for_snapshots(kv_f16);
    options.draft = draft;
    const Engine engine(model.path(), options);
    const TempDir dir;
    Session session(engine);
    const auto save = [&] {
      session.save(dir / "talk");
      saved.push_back(read_bytes(dir / "talk"));
    };
    const auto on_piece = [&](const Piece& piece) {
      tokens.push_back(piece.token);
      logits.insert(logits.end(), piece.logits.begin(), piece.logits.end());
      if (tokens.size() == 30) save();
    };
    // Mostly one token, so that guesses are often right and often wrong.
    GenerateOptions how{.max_tokens = 45, .temperature = 10, .seed = 3, .frequency_penalty = 0.1F};
    how.logit_bias = {{'a', 1015}, {'b', 1000}};
    session.prefill(random_prompt(5));
    session.generate(how, on_piece);
    save();
    how.stop_strings = {"baaa"};
    session.generate(how, on_piece);
    Prompt longer = session.content();
    longer.tokens.insert(longer.tokens.end(), {1, 2, 3});
    session.prefill(longer);
    save();
    stats = engine.stats();
  }
};

void check_drafts_change_nothing(const TinyModel& model, bool kv_f16) {
  const Seen plain(model, 0, kv_f16);
  const Seen drafted(model, max_draft, kv_f16);
  CHECK(drafted.tokens == plain.tokens);
  CHECK((drafted.logits == plain.logits));
  CHECK((drafted.saved == plain.saved));
  CHECK(plain.stats.drafted_tokens == 0);
  CHECK(drafted.stats.accepted_tokens > 5);
  CHECK(drafted.stats.drafted_tokens > drafted.stats.accepted_tokens + 5);
  CHECK(drafted.stats.decode_tokens == plain.stats.decode_tokens);
  CHECK(drafted.stats.decode_steps + drafted.stats.accepted_tokens == plain.stats.decode_steps);
}

}  // namespace

TEST_CASE("in every family, drafts change no token, logit or saved byte") {
  for (const std::string& family : families_with_published_configs()) {
    CAPTURE(family);
    check_drafts_change_nothing(noise_model_of(family), family == "gemma4");
  }
  for (const std::string_view config : tiny_configs) {
    CAPTURE(config);
    check_drafts_change_nothing(TinyModel(config), false);
  }
}

TEST_CASE("every family gives the same bits after a snapshot, from a saved session, and with its trunk streamed") {
  const std::string family = GENERATE(from_range(families_with_published_configs()));
  CAPTURE(family);
  const TinyModel model = noise_model_of(family);
  const TempDir dir;
  EngineOptions options = options_for_snapshots(false);
  const Engine engine(model.path(), options);
  Session(engine).prefill(messages_of({5, 30, 8}));

  const Prompt edited = messages_of({5, 30, 4});
  Session session(engine);
  CHECK(session.prefill(edited) == 35);
  options.snapshots = false;
  options.batch = 16;
  options.budget_bytes = plan(model.path(), options).floor_bytes;
  CHECK((copy_of(session.logits()) == fresh_logits(model.path(), edited, options)));

  session.save(dir / "talk");
  Session loaded(engine);
  const std::uint64_t computed = engine.stats().prefill_tokens;
  loaded.load(dir / "talk");
  session.generate(exactly(3));
  loaded.generate(exactly(3));
  CHECK((copy_of(loaded.logits()) == copy_of(session.logits())));
  CHECK(engine.stats().prefill_tokens == computed);
}

TEST_CASE("rings and DeltaNet give the same bits at any batch size, after pauses, and from any snapshot") {
  const std::string family = GENERATE("gpt_oss", "gemma4", "qwen3_next", "deepseek_v4");
  const bool kv_f16 = GENERATE(false, true);
  CAPTURE(family, kv_f16);
  const TinyModel model = noise_model_of(family);
  const Prompt prompt = messages_of({4, 70, 33});  // past a block of the attention kernel
  EngineOptions options = options_for_snapshots(kv_f16);
  const Logits expected = fresh_logits(model.path(), prompt, options);

  for (const std::size_t batch : {3, 7, 9, 65}) {
    options.batch = batch;
    CHECK((fresh_logits(model.path(), prompt, options) == expected));
  }

  Session paused{Engine(model.path(), options)};
  std::size_t pauses = 0;
  for (bool is_done = false; !is_done;) {
    std::stop_source stop;
    std::size_t reports = 0;
    const auto on_progress = [&](std::size_t, std::size_t) {
      if (++reports == 2) stop.request_stop();
    };
    is_done = !error_from([&] { paused.prefill(prompt, {.on_progress = on_progress}, stop.get_token()); });
    REQUIRE((is_done || ++pauses < 50));
  }
  CHECK(pauses > 1);
  CHECK((copy_of(paused.logits()) == expected));

  for (const auto& [earlier, reused] : {std::pair(messages_of({4, 20}), 4U), {messages_of({4, 70, 9}), 74U}}) {
    const TempDir states;
    options.state_dir = states.path();
    Session(Engine(model.path(), options)).prefill(earlier);
    Session restarted{Engine(model.path(), options)};
    CHECK(restarted.prefill(prompt) == reused);
    CHECK((copy_of(restarted.logits()) == expected));
  }
}

TEST_CASE("attention over chosen positions gives the same bits at any batch size and on any threads") {
  const std::string family =
      GENERATE("deepseek_v32", "glm_moe_dsa", "glm5_next", "qwen4_exp", "minimax_m3_vl", "deepseek_v4");
  CAPTURE(family);
  const TinyModel model = noise_model_of(family);
  const auto reply = [&](std::size_t batch, std::size_t threads) {
    EngineOptions options = options_for_snapshots(family == "minimax_m3_vl");
    options.batch = batch;
    return Rig(model.path(), options, threads).reply(random_prompt(70), 6);
  };
  const Logits expected = reply(70, 1);
  CHECK((reply(3, 1) == expected));
  CHECK((reply(35, 3) == expected));
}

TEST_CASE("experts that follow from the token are all read ahead, and none in vain") {
  Json config = Json::parse(read_bytes(data_dir() / "families/deepseek_v4/published-config.json"));
  config.update({{"vocab_size", 272}, {"num_hash_layers", 3}, {"n_routed_experts", 16}, {"num_experts_per_tok", 1}});
  const TinyModel model(config.dump());
  EngineOptions options = small_options();
  options.batch = 1;
  options.pipeline.prefetch_width = 1;
  Rig rig(model.path(), options, 1);
  model::State state(rig.core->inventory().state, 1, false);
  Logits logits(272);
  const Token token = 7;
  engine::NextToken next{{&state, 0}, {&token, 1}, logits};
  rig.core->queue().step(next);
  const PipelineStats stats = rig.core->stats().pipeline;
  CHECK(stats.experts_prefetched == 3);
  CHECK(stats.experts_missed + stats.prefetch_wasted == 0);
}

TEST_CASE("prompts with rings or DeltaNet that share slices get the logits and snapshots they get alone") {
  const TinyModel model =
      noise_model_of(GENERATE("gpt_oss", "gemma4", "qwen3_5_moe", "deepseek_v4", "glm_moe_dsa", "qwen4_exp"));
  const EngineOptions options = options_for_snapshots(false);
  const Engine engine(model.path(), options);
  Session first(engine), second(engine);
  const auto start_second = [&](std::uint64_t, std::uint64_t) {
    if (second.content().tokens.empty()) second.prefill(messages_of({9, 70}));
  };
  first.prefill(messages_of({5, 30, 8}), {start_second});
  CHECK((copy_of(first.logits()) == fresh_logits(model.path(), messages_of({5, 30, 8}))));
  CHECK((copy_of(second.logits()) == fresh_logits(model.path(), messages_of({9, 70}))));
  CHECK(first.prefill(messages_of({9, 6})) == 9);
  CHECK((copy_of(first.logits()) == fresh_logits(model.path(), messages_of({9, 6}))));
}

TEST_CASE("sessions with rings or DeltaNet that share steps get the logits they get alone", "[threads]") {
  const TinyModel model = noise_model_of(GENERATE("gpt_oss", "gemma4", "qwen3_5_moe", "deepseek_v4", "qwen4_exp"));
  EngineOptions options = small_options();
  options.sessions = 2;
  options.draft = 3;
  const Engine engine(model.path(), options);
  GenerateOptions how{.max_tokens = 60, .temperature = 10, .seed = 3};
  how.logit_bias = {{'a', 1015}, {'b', 1000}};
  const auto client = [&](unsigned length, std::barrier<>* in_step) {
    Session session(engine);
    session.prefill(random_prompt(length, length));
    Logits all;
    session.generate(how, [&](const Piece& piece) {
      if (in_step != nullptr) in_step->arrive_and_wait();
      all.insert(all.end(), piece.logits.begin(), piece.logits.end());
    });
    return all;
  };

  std::array<Logits, 2> together;
  {
    std::barrier in_step(2);
    const std::jthread other([&] { together[0] = client(3, &in_step); });
    together[1] = client(14, &in_step);
  }
  CHECK(engine.stats().accepted_tokens > 0);
  CHECK(engine.stats().decode_steps < engine.stats().decode_tokens - engine.stats().accepted_tokens);
  CHECK((together[0] == client(3, nullptr)));
  CHECK((together[1] == client(14, nullptr)));
}

}  // namespace waste::test
