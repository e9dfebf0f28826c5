// Several residual streams, and tables on disk.

#include "container/checksums.hpp"
#include "families/qwen3/ngram_hash.hpp"
#include "tests/engine/helpers.hpp"
#include "tests/families/small_release.hpp"
#include "tests/helpers/edit_container.hpp"

namespace waste::test {
namespace {

constexpr std::string_view first_table_shard =
    "language_model.model.layers.2.ple.ple_embedding.ngram_embedding.shard_0.weight";

/// Damages every block of the codes or the scales, or mends them.
void flip_table_blocks(const TinyModel& model, bool scales) {
  const container::Container opened(model.path());
  const container::TrunkTensor& table = *opened.manifest().find_tensor(first_table_shard);
  const container::TrunkTensor section = scales ? container::scales_of(table) : table;
  for (std::size_t row = 0; row < section.rows; row += container::block_rows(section)) {
    flip_bit(model / "trunk.bin", section.code_offset + row * section.row.code_bytes());
  }
}

}  // namespace

TEST_CASE("the n-gram hash has the numbers of Flash-Next's checkpoint, and starts afresh after the end token") {
  const auto hash = families::NgramHash::of({3, 8, 20'000'000, 248'320, 1234, 248'044}, 0);
  CHECK(hash.multipliers == std::vector<std::uint64_t>{23'703'573'157'769, 20'109'073'645'365, 8'052'911'324'071});
  CHECK(hash.sizes.front() == 20'000'003);
  CHECK(hash.sizes.back() == 20'000'171);
  CHECK(hash.rows() == 320'001'446);
  CHECK(families::NgramHash::of({3, 4, 20'000'000, 248'320, 1234, 248'044}, 1).sizes.back() == 20'000'171);

  const auto row = [&](std::vector<Token> tokens, std::size_t head) { return hash.row(tokens, head); };
  CHECK(row({7, 248'044, 9}, 15) == row({9}, 15));
  CHECK(row({7, 8, 248'044}, 15) != row({248'044}, 15));
  CHECK(row({7, 8, 9}, 7) == row({6, 8, 9}, 7));
  CHECK(row({7, 8, 9}, 8) != row({6, 8, 9}, 8));
}

TEST_CASE("a table takes memory only for its checksums, and its weights do not count as active") {
  const TempDir dir;
  const auto config_with = [&](std::size_t head_rows) {
    write_bytes(dir / "config.json", small_release("qwen4_exp", Json{{"ngram_vocab_size_base", head_rows}}.dump()));
    return dir / "config.json";
  };
  const MemoryPlan small = plan(config_with(1000));
  const std::uint64_t active = describe(config_with(1000)).params_active;
  constexpr std::size_t rows = 4 * 20'000'000;
  CHECK(plan(config_with(rows / 4)).floor_bytes - small.floor_bytes < rows / 7);
  CHECK(describe(config_with(rows / 4)).params_active == active);
}

TEST_CASE("a table's codes and scales are checked at each read, in prompts and in steps, and work again once mended") {
  const TinyModel model(small_release("qwen4_exp"));
  const bool is_sealed = GENERATE(true, false);
  const bool scales = GENERATE(false, true);
  CAPTURE(is_sealed, scales);
  if (!is_sealed) unseal(model.path());
  const Engine engine(model.path(), small_options());
  Session session(engine);
  const Logits expected = logits_after(session, random_prompt(20));
  session.generate(exactly(2));

  flip_table_blocks(model, scales);
  check_refusal([&] { session.generate(exactly(2)); }, ErrorCode::bad_file, std::string(first_table_shard));
  check_refusal([&] { session.prefill(random_prompt(20, 2)); }, ErrorCode::bad_file, std::string(first_table_shard));
  flip_table_blocks(model, scales);
  CHECK((logits_after(session, random_prompt(20)) == expected));
}

TEST_CASE("a mirror makes up for a damaged table") {
  const TinyModel model(small_release("qwen4_exp"));
  const TinyModel mirror(small_release("qwen4_exp"));
  const Logits expected = Rig(model.path(), small_options()).reply(random_prompt(9), 4);
  EngineOptions options = small_options();
  options.mirrors = {mirror.path()};
  Rig rig(model.path(), options);
  flip_table_blocks(GENERATE(false, true) ? mirror : model, false);
  CHECK((rig.reply(random_prompt(9), 4) == expected));
}

TEST_CASE("table rows give the same bits in any order of reads, at any depth, and past one reader's capacity") {
  const TinyModel model(small_release("qwen4_exp", R"({"ple_layer_ids": [1, 3], "max_position_embeddings": 1024})"));
  EngineOptions options = small_options();
  options.context = 1024;
  const Prompt prompt = random_prompt(530);  // and past the rows that the gates take at once
  const Logits expected = Rig(model.path(), options, 1).reply(prompt, 4);
  options.batch = 40;
  options.pipeline.io_depth = GENERATE(1, 8);
  Rig rig(model.path(), options);
  rig.disk->shuffle(1);
  CHECK((rig.reply(prompt, 4) == expected));
}

TEST_CASE("routers are predicted through several residual streams") {
  const auto [family, patch] = GENERATE(table<std::string, std::string_view>({
      {"glm5_next", R"({"hidden_size": 64, "n_routed_experts": 64, "swiglu_limit": 10})"},
      {"qwen4_exp", R"({"hidden_size": 64, "num_experts": 64, "ple_layer_ids": [1]})"},
  }));
  CAPTURE(family);
  const TinyModel model(small_release(family, patch));
  EngineOptions options = small_options();
  options.pipeline.cache_bytes = 8 * describe(model.path()).record_bytes;
  Rig rig(model.path(), options);
  rig.reply(random_prompt(2), 1);
  engine::generate(*rig.sequence, {.max_tokens = 80, .temperature = 10, .seed = 1, .ignore_end_token = true}, {}, {});
  // Chance would give 2 in 64.
  CHECK(rig.core->stats().pipeline.prediction_precision.at(0) > 0.3);
}

TEST_CASE("a tied head that is in memory serves the embedding, which is then never read") {
  const TinyModel model(tiny_granite_moe);
  const Logits expected = fresh_logits(model.path(), random_prompt(9));
  Session session{Engine(model.path(), small_options())};
  std::filesystem::resize_file(model / "trunk.bin", 0);
  CHECK((logits_after(session, random_prompt(9)) == expected));
}

}  // namespace waste::test
