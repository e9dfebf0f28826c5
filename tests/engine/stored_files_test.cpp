// Files written by the first release of each format. They must open, with these results, in every later one.

#include "tests/engine/helpers.hpp"

namespace waste::test {
namespace {

const Prompt stored_prompt{{3, 1, 4, 1, 5, 9, 2, 6}};

EngineOptions portable_options() {
  EngineOptions options = small_options();
  options.pipeline.isa = Isa::portable;
  return options;
}

Logits stored_logits(const std::string& name) { return read_floats(data_dir() / (name + ".logits.f32")); }

}  // namespace

TEST_CASE("a container of each format version and encoding gives the logits it always gave") {
  const std::string name =
      GENERATE("v0-vq3r", "v1-vq3r", "v1-nibble", "v1-mxfp4", "v2-bf16", "v2-f16", "v2-f32", "v2-fp8", "v2-int4");
  CAPTURE(name);
  CHECK(relative_error(fresh_logits(data_dir() / (name + ".waste"), stored_prompt, portable_options()),
                       stored_logits(name)) < 1e-4);
}

TEST_CASE("a sealed container gives the logits of the records that it seals") {
  const auto [name, logits] =
      GENERATE(table<std::string, std::string>({{"v0-sealed", "v0-vq3r"}, {"v2-nibble", "v1-nibble"}}));
  CHECK(relative_error(fresh_logits(data_dir() / (name + ".waste"), stored_prompt, portable_options()),
                       stored_logits(logits)) < 1e-4);
}

TEST_CASE("a version 1 saved session opens with its state") {
  const Engine engine(data_dir() / "v0-vq3r.waste", portable_options());
  Session session(engine);
  CHECK(session.load(data_dir() / "session-v1.state") == "a note");
  CHECK(session.prefill(stored_prompt) == 6);
  CHECK(relative_error(session.logits(), stored_logits("v0-vq3r")) < 1e-4);
}

}  // namespace waste::test
