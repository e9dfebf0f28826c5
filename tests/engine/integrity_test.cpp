// With default options, damage and other models' files give an error that names them, or else the right answer.

#include <chrono>
#include <thread>

#include "container/audit.hpp"
#include "container/record_checker.hpp"
#include "tests/engine/helpers.hpp"
#include "tests/helpers/edit_container.hpp"
#include "waste/pipeline.hpp"

namespace waste::test {
namespace {

/// Long enough to choose every expert, and with every token in it.
Prompt every_token() {
  Prompt prompt;
  for (Token token = 0; token < 272; token += 2) prompt.tokens.push_back(token);
  return prompt;
}

EngineOptions streaming_everything(const TinyModel& model) {
  EngineOptions options = small_options();
  options.pipeline.threads = 2;
  options.budget_bytes = plan(model.path(), options).floor_bytes;
  return options;
}

/// As cp does it: into the same inode, at a later time.
void copy_over(const std::filesystem::path& from, const std::filesystem::path& to) {
  const auto before = last_write_time(to);
  write_bytes(to, read_bytes(from));
  last_write_time(to, before + std::chrono::seconds(1));
}

container::TrunkTensor tensor_of(const TinyModel& model, std::string_view name) {
  return *container::Container(model.path()).manifest().find_tensor(name);
}

}  // namespace

TEST_CASE("a flipped bit anywhere in a container is named, or changes no logit") {
  const TinyModel model(GENERATE(tiny_granite_moe, tiny_kimi_linear),
                        {.format = GENERATE(kernels::ExpertFormat::nibble(3), kernels::ExpertFormat::vq(2))});
  const EngineOptions options = GENERATE(true, false) ? streaming_everything(model) : small_options();
  const Prompt prompt = random_prompt(12);
  const Logits expected = fresh_logits(model.path(), prompt, options);
  std::mt19937 random(1);
  std::size_t named = 0;
  for (const auto& entry : std::filesystem::directory_iterator(model.path())) {
    for (int trial = 0; trial < 3; ++trial) {
      const std::size_t offset = random() % entry.file_size();
      CAPTURE(entry.path(), offset);
      flip_bit(entry.path(), offset);
      Logits got;
      if (const auto error = error_from([&] { got = fresh_logits(model.path(), prompt, options); })) {
        CHECK_THAT(error->what(), mentions(entry.path().filename().string()));
        ++named;
      } else {
        CHECK((got == expected));
        CHECK((entry.path().filename() == "trunk.bin" || entry.path().filename().string().starts_with("experts-")));
      }
      flip_bit(entry.path(), offset);
    }
  }
  CHECK(named >= 12);
}

TEST_CASE("a flipped bit in a record is named, and a mirror makes up for it and says so") {
  const TinyModel model;
  if (GENERATE(false, true)) unseal(model.path());
  const TempDir mirror;
  const Logits expected = fresh_logits(model.path(), every_token());
  std::filesystem::copy(model / "experts-L1.bin", mirror.path());
  flip_bit(model / "experts-L1.bin", describe(model.path()).record_bytes + 500);
  check_refusal([&] { fresh_logits(model.path(), every_token()); }, ErrorCode::bad_file,
                "layer 1, expert 1 is damaged");

  EngineOptions options = small_options();
  options.mirrors = {mirror.path()};
  CHECK((fresh_logits(model.path(), every_token(), options) == expected));

  flip_bit(mirror / "experts-L1.bin", describe(model.path()).record_bytes + 900);
  std::string notes;
  options.on_note = [&](std::string_view line) { notes += line; };
  check_refusal([&] { fresh_logits(model.path(), every_token(), options); }, ErrorCode::bad_file, "expert 1");
  CHECK_THAT(notes, mentions("trying another copy") && mentions("experts-L1.bin"));
}

TEST_CASE("the embedding and the streamed trunk are checked at each read, and work again once repaired") {
  const TinyModel model;
  if (GENERATE(false, true)) unseal(model.path());
  const std::string name = GENERATE("model.embed_tokens.weight", "lm_head.weight");
  const container::TrunkTensor tensor = tensor_of(model, name);
  const std::size_t offset = tensor.code_offset + tensor.code_bytes() * GENERATE(0, 50, 99) / 100;
  Session session{Engine(model.path(), streaming_everything(model))};
  const Logits expected = logits_after(session, every_token());
  logits_after(session, random_prompt(2));

  flip_bit(model / "trunk.bin", offset);
  check_refusal([&] { session.prefill(every_token()); }, ErrorCode::bad_file, name);
  flip_bit(model / "trunk.bin", offset);
  CHECK((logits_after(session, every_token()) == expected));
}

TEST_CASE("the trunk left on disk is checked at opening under verify, or where it has no checksums by block") {
  const TinyModel model;
  flip_bit(model / "trunk.bin", tensor_of(model, "lm_head.weight").code_offset + 3);
  check_refusal([&] { Engine(model.path(), small_options()); }, ErrorCode::bad_file, "lm_head.weight");
  EngineOptions options = streaming_everything(model);
  SECTION("verify") { options.verify = true; }
  SECTION("version 1") { unseal(model.path()); }
  check_refusal([&] { Engine(model.path(), options); }, ErrorCode::bad_file, "lm_head.weight");
}

TEST_CASE("a mirror that is stale past its samples changes nothing") {
  const TinyModel model;
  const TinyModel other(tiny_kimi_linear, {.seed = 2});
  if (GENERATE(false, true)) unseal(model.path());
  const TempDir mirror;
  std::string trunk = read_bytes(model / "trunk.bin");
  std::fill_n(trunk.begin() + 60000, trunk.size() / 4, 0);
  write_bytes(mirror / "trunk.bin", trunk);
  const std::size_t stride = describe(model.path()).record_bytes;
  for (const char* bank : {"experts-L1.bin", "experts-L2.bin", "experts-L3.bin"}) {
    write_bytes(mirror / bank,
                read_bytes(model / bank).replace(stride, 2 * stride, read_bytes(other / bank), stride, 2 * stride));
  }
  EngineOptions options = streaming_everything(model);
  options.mirrors = {mirror.path()};
  Rig rig(model.path(), options);
  const Logits expected = Rig(model.path(), small_options()).reply(random_prompt(4), 16);
  // A mirror whose first read happens to be slow is only tried now and then.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  do {
    REQUIRE((rig.reply(random_prompt(4), 16) == expected));
  } while (rig.core->stats().pipeline.reads_retried == 0 && std::chrono::steady_clock::now() < deadline);
  CHECK(rig.core->stats().pipeline.reads_retried > 0);
}

TEST_CASE("another model's file is named at opening and by an audit") {
  const kernels::ExpertFormat format = GENERATE(kernels::ExpertFormat::nibble(3), kernels::ExpertFormat::vq(3));
  const TinyModel model(tiny_kimi_linear, {.format = format});
  const TinyModel other(tiny_kimi_linear, {.format = format, .seed = 2});
  const std::string file = GENERATE("experts-L2.bin", "trunk.bin", "codebooks.bin", "checksums.bin");
  const container::Container opened(model.path());
  copy_over(other / file, model / file);
  check_refusal([&] { Engine(model.path(), small_options()); }, ErrorCode::bad_file, file);
  std::string damage;
  container::audit(opened, {.on_damage = [&](std::string_view line) { damage += line; }});
  CHECK_THAT(damage, mentions(file));
}

TEST_CASE("a bank copied over one that is in use is named, and the first works again") {
  const TinyModel model;
  const TinyModel same;
  const TinyModel other(tiny_kimi_linear, {.seed = 2});
  if (GENERATE(false, true)) unseal(model.path());
  const Logits expected = fresh_logits(model.path(), every_token());
  EngineOptions options = small_options();
  options.pipeline.cache_bytes = 0;
  Session session{Engine(model.path(), options)};
  if (GENERATE(false, true)) session.prefill(random_prompt(60));

  copy_over(other / "experts-L2.bin", model / "experts-L2.bin");
  check_refusal([&] { session.prefill(every_token()); }, ErrorCode::bad_file, "belongs to another container");
  copy_over(same / "experts-L2.bin", model / "experts-L2.bin");
  CHECK((logits_after(session, every_token()) == expected));
}

TEST_CASE("a record is known by its header only while its file is unchanged and nothing has failed") {
  const TinyModel model;
  const container::Container opened(model.path());
  std::this_thread::sleep_for(std::chrono::milliseconds(2100));  // until the files' times can be relied on
  const auto checker = [&](std::chrono::seconds trust) {
    std::vector<container::RecordChecker::Copies> banks;
    for (const container::Bank& bank : opened.manifest().banks) {
      banks.push_back({std::make_shared<io::File>(opened.bank_path(bank))});
    }
    return std::make_unique<container::RecordChecker>(opened, banks, trust);
  };
  const std::string sound = read_bytes(model / "experts-L1.bin");
  std::string flipped = sound;
  flipped[500] ^= 1;
  const auto passes = [](const auto& by, const std::string& record) {
    return !error_from([&] { by->check(0, 0, std::as_bytes(std::span(record))); });
  };
  const auto usual = checker(container::RecordChecker::usual_trust);
  const auto failed = checker(container::RecordChecker::usual_trust);
  const auto verifying = checker(std::chrono::seconds(0));
  CHECK_FALSE(passes(checker(container::RecordChecker::usual_trust), flipped));
  CHECK((passes(usual, sound) && passes(failed, sound) && passes(verifying, sound)));
  CHECK(passes(usual, flipped));
  CHECK_FALSE(passes(verifying, flipped));
  CHECK_FALSE(passes(failed, sound.substr(opened.manifest().record.stride)));
  CHECK_FALSE(passes(failed, flipped));

  const auto modified = last_write_time(model / "experts-L1.bin");
  write_bytes(model / "experts-L1.bin", flipped);
  last_write_time(model / "experts-L1.bin", modified);
  CHECK_FALSE(passes(usual, flipped));
}

TEST_CASE("a trunk without checksums that is copied over while in use is named") {
  const TinyModel model(tiny_kimi_linear, {.format = kernels::ExpertFormat::vq(3)});
  const TinyModel other(tiny_kimi_linear, {.format = kernels::ExpertFormat::vq(3), .seed = 2});
  const Logits expected = fresh_logits(model.path(), random_prompt(9));
  unseal(model.path());
  edit_manifest(model.path(), [](Json& manifest) {
    for (Json& tensor : manifest["trunk"]) {
      tensor.erase("crc32");
      tensor.erase("scale_crc32");
    }
  });
  Session session{Engine(model.path(), small_options())};
  CHECK((logits_after(session, random_prompt(9)) == expected));
  copy_over(other / "trunk.bin", model / "trunk.bin");
  check_refusal([&] { session.prefill(random_prompt(9, 2)); }, ErrorCode::bad_file, "embed_tokens");
}

TEST_CASE("a host's pipeline gets the same checks") {
  const TinyModel model;
  const TinyModel other(tiny_kimi_linear, {.seed = 2});
  const ExpertSet experts = container_experts(model.path());
  const auto check = [&](const std::string& bank) {
    experts.check(0, 1, std::as_bytes(std::span(bank)).subspan(experts.layout.record_bytes));
  };
  CHECK_NOTHROW(check(read_bytes(model / "experts-L1.bin")));
  CHECK_THROWS_WITH(check(read_bytes(other / "experts-L1.bin")), mentions("another container"));
  flip_bit(model / "experts-L1.bin", experts.layout.record_bytes + 500);
  CHECK_THROWS_WITH(check(read_bytes(model / "experts-L1.bin")), mentions("checksum"));
  flip_bit(model / "experts-L1.bin", 500);
  CHECK_THROWS_WITH(container_experts(model.path(), true), mentions("expert 0 is damaged"));
}

TEST_CASE("a changed setting in the manifest is refused") {
  const TinyModel model(tiny_granite_moe);
  std::string text = read_bytes(model / "manifest.json");
  const std::string setting = R"("residual_multiplier":0.8)";
  write_bytes(model / "manifest.json",
              text.replace(text.find(setting), setting.size(), R"("residual_multiplier":0.6)"));
  check_refusal([&] { describe(model.path()); }, ErrorCode::bad_file, "manifest.json is damaged or was edited");
}

TEST_CASE("a tokenizer file that is changed or missing is named by the engine and the tokenizer") {
  const TinyModel model;
  SECTION("changed") { flip_bit(model / "specials.json", 20); }
  SECTION("missing") { std::filesystem::remove(model / "specials.json"); }
  check_refusal([&] { Engine(model.path(), small_options()); }, ErrorCode::bad_file, "specials.json");
  check_refusal([&] { Tokenizer(model.path()); }, ErrorCode::bad_file, "specials.json");
}

TEST_CASE("a file that the seal does not list is not obeyed") {
  const TinyModel model;
  write_bytes(model / "generation_config.json", R"({"eos_token_id": 7})");
  check_refusal([&] { Engine(model.path(), small_options()); }, ErrorCode::bad_file, "generation_config.json is not");
  CHECK(container::audit(container::Container(model.path())).damaged == 1);
}

TEST_CASE("without a seal, snapshots from before a repair are not used") {
  const TinyModel model;
  unseal(model.path());
  const TempDir states;
  EngineOptions options = small_options();
  options.state_dir = states.path();
  const auto reused = [&] { return Session(Engine(model.path(), options)).prefill(random_prompt(20)); };
  CHECK(reused() == 0);
  CHECK(reused() == 19);
  for (const auto& entry : std::filesystem::directory_iterator(states.path())) {
    last_write_time(entry.path(), last_write_time(model / "experts-L2.bin") - std::chrono::seconds(1));
  }
  CHECK(reused() == 0);
  CHECK(reused() == 19);
}

TEST_CASE("a sound mirror serves an original that is damaged at its start") {
  const TinyModel model;
  const TinyModel mirror;
  flip_bit(model / "experts-L1.bin", 1000);
  EngineOptions options = small_options();
  options.mirrors = {mirror.path()};
  CHECK((fresh_logits(model.path(), every_token(), options) == fresh_logits(mirror.path(), every_token())));
}

TEST_CASE("damage leaves nothing in the state directory") {
  const TinyModel model;
  const TempDir states;
  const Logits expected = fresh_logits(model.path(), every_token());
  EngineOptions options = small_options();
  options.state_dir = states.path();
  flip_bit(model / "experts-L3.bin", 700);
  check_refusal([&] { fresh_logits(model.path(), every_token(), options); }, ErrorCode::bad_file, "experts-L3.bin");
  flip_bit(model / "experts-L3.bin", 700);
  CHECK((fresh_logits(model.path(), every_token(), options) == expected));
}

}  // namespace waste::test
