#include <nlohmann/json.hpp>

#include "tests/engine/helpers.hpp"
#include "tests/helpers/edit_container.hpp"

namespace waste::test {
namespace {

EngineOptions at_the_floor(const TinyModel& model) {
  EngineOptions options = small_options();
  options.pipeline.threads = 2;
  options.budget_bytes = plan(model.path(), options).floor_bytes;
  return options;
}

}  // namespace

TEST_CASE("with the disk failing from each read in turn, the error names the cause and the engine recovers") {
  const TinyModel model;
  const Prompt prompt = random_prompt(3);
  Rig rig(model.path(), at_the_floor(model));
  const Logits expected = rig.reply(prompt, 2);
  const std::size_t reads = rig.disk->reads();

  std::size_t failures = 0;
  for (std::size_t sound = 0; sound < reads; ++sound) {
    rig.disk->fail([first = rig.disk->reads() + sound](const FakeDisk::Entry& read) { return read.number >= first; });
    Logits got;
    if (const auto error = error_from([&] { got = rig.reply(prompt, 2); })) {
      ++failures;
      CHECK(error->code() == ErrorCode::io);
      CHECK_THAT(error->what(), mentions(".bin") && mentions("Input/output error"));
      rig.disk->fail({});
      got = rig.reply(prompt, 2);
    }
    CHECK((got == expected));
  }
  CHECK(failures > reads / 2);
}

TEST_CASE("a read that fails once is retried") {
  const TinyModel model;
  const Logits expected = Rig(model.path(), small_options()).reply(random_prompt(3), 3);
  EngineOptions options = small_options();
  options.pipeline.prefetch_distance = 0;
  Rig rig(model.path(), options);
  rig.disk->fail(FakeDisk::nth(2));
  CHECK((rig.reply(random_prompt(3), 3) == expected));
  CHECK(rig.core->stats().pipeline.reads_retried == 1);
}

TEST_CASE("a bank truncated during a run is named, and works again once restored") {
  const TinyModel model;
  EngineOptions options = small_options();
  options.pipeline.cache_bytes = 0;
  Session session{Engine(model.path(), options)};
  const Logits expected = logits_after(session, random_prompt(30));

  const std::string bank = read_bytes(model / "experts-L2.bin");
  std::filesystem::resize_file(model / "experts-L2.bin", 5000);
  check_refusal([&] { session.prefill(random_prompt(30, 2)); }, ErrorCode::bad_file, "experts-L2.bin");
  write_bytes(model / "experts-L2.bin", bank);
  CHECK((logits_after(session, random_prompt(30)) == expected));
}

TEST_CASE("a mirror of another model, or of nothing, is refused") {
  const TinyModel model;
  const TinyModel other(tiny_kimi_linear, {.seed = 5});
  const TempDir empty;
  EngineOptions options = small_options();
  options.mirrors = {other.path()};
  check_refusal([&] { Engine(model.path(), options); }, ErrorCode::bad_file, "is not a copy of");
  options.mirrors = {empty.path()};
  check_refusal([&] { Engine(model.path(), options); }, ErrorCode::io, "holds none");
}

TEST_CASE("a manifest that disagrees with its config is refused by name") {
  const auto [pointer, value, words] = GENERATE(table<std::string, int, std::string>({
      {"/config/intermediate_size", 64, "mlp.gate_proj.weight has shape"},
      {"/config/q_lora_rank", 16, "lacks the tensor model.layers.2.self_attn.q_a_proj.weight"},
      {"/config/linear_attn_config/short_conv_kernel_size", 5, "q_conv1d.weight has shape"},
  }));
  const TinyModel model;
  edit_manifest(model.path(),
                [path = Json::json_pointer(pointer), to = value](Json& manifest) { manifest[path] = to; });
  check_refusal([&] { describe(model.path()); }, ErrorCode::bad_file, words);
}

TEST_CASE("weights that give NaN end in an error, not a token") {
  const TinyModel model(tiny_kimi_linear, {.format = kernels::ExpertFormat::vq(3)});
  unseal(model.path());
  Json manifest = Json::parse(read_bytes(model / "manifest.json"));
  std::string trunk = read_bytes(model / "trunk.bin");
  for (Json& tensor : manifest["trunk"]) {
    if (tensor["name"] != "model.layers.0.input_layernorm.weight") continue;
    trunk.replace(tensor["off"].get<std::size_t>(), 4, "\xFF\xFF\xFF\x7F");
    tensor = {{"name", tensor["name"]}, {"shape", tensor["shape"]}, {"off", tensor["off"]}};  // as WASTE writes it
  }
  write_bytes(model / "trunk.bin", trunk);
  write_bytes(model / "manifest.json", manifest.dump());
  check_refusal([&] { fresh_logits(model.path(), random_prompt(4)); }, ErrorCode::bad_file, "not finite");
}

TEST_CASE("a stop at any layer of prefill is an error that leaves the session usable") {
  const TinyModel model(GENERATE(tiny_k3, tiny_granite_moe));
  EngineOptions options = GENERATE(true, false) ? at_the_floor(model) : small_options();
  options.batch = 16;
  const Prompt prompt = random_prompt(40);
  const Logits expected = fresh_logits(model.path(), prompt, options);
  const Engine engine(model.path(), options);

  for (std::size_t layers = 0; layers < 3 * engine.info().layers; ++layers) {
    Session session(engine);
    std::stop_source stop;
    std::size_t seen = 0;
    const auto on_progress = [&](std::uint64_t, std::uint64_t) {
      if (seen++ == layers) stop.request_stop();
    };
    check_refusal([&] { session.prefill(prompt, {on_progress}, stop.get_token()); }, ErrorCode::cancelled, "");
    CHECK(seen == layers + 1);
    CHECK((logits_after(session, prompt) == expected));
  }
}

TEST_CASE("a stop while a generation step waits for the disk ends the reply, and the content can be continued") {
  const TinyModel model;
  EngineOptions options = small_options();
  options.pipeline.isa = Isa::portable;
  options.pipeline.cache_bytes = 0;
  Rig rig(model.path(), options);
  rig.sequence->prefill(random_prompt(6), {}, {});

  std::stop_source stop;
  std::jthread stopper;
  const auto on_piece = [&](const Piece&) {
    rig.disk->hold(FakeDisk::all());
    stopper = std::jthread([&, reads = rig.disk->reads()] {
      rig.disk->await_reads(reads + 1);
      stop.request_stop();
      rig.disk->hold({});
    });
  };
  const Reply reply = engine::generate(*rig.sequence, exactly(9), on_piece, stop.get_token());
  stopper.join();
  CHECK(reply.reason == StopReason::cancelled);
  CHECK(reply.tokens.size() == 1);
  CHECK(relative_error(rig.sequence->logits({}), fresh_logits(model.path(), rig.sequence->content(), options)) < 1e-4);
}

TEST_CASE("a stop while loading is an error") {
  const TinyModel model;
  std::stop_source stop;
  stop.request_stop();
  check_refusal([&] { Engine(model.path(), small_options(), stop.get_token()); }, ErrorCode::cancelled, "");
}

}  // namespace waste::test
