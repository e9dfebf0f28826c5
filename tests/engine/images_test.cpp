#include <png.h>

#include "tests/engine/helpers.hpp"
#include "tests/helpers/edit_container.hpp"
#include "tests/helpers/tower.hpp"

namespace waste::test {
namespace {

constexpr Token image_token = 265;

struct SeeingModel : TinyModel {
  SeeingModel() : TinyModel(tiny_k3) { SmallTower{.text_width = 160, .placeholder = image_token}.add_to(path()); }
};

/// With a picture of 80 × 50 pixels of seeded noise, named after the seed.
Prompt prompt_with(unsigned seed) {
  png_image png{.version = PNG_IMAGE_VERSION, .width = 80, .height = 50, .format = PNG_FORMAT_RGB};
  std::vector<png_byte> pixels(PNG_IMAGE_SIZE(png));
  std::ranges::generate(pixels, std::mt19937(seed));
  png_alloc_size_t size = 2 * pixels.size();
  std::string file(size, '\0');
  REQUIRE(png_image_write_to_memory(&png, file.data(), &size, 0, pixels.data(), 0, nullptr) != 0);
  return {{1, 2, image_token, 3, 4}, {{std::to_string(seed) + ".png", file.substr(0, size)}}, {4}};
}

}  // namespace

TEST_CASE("an image's rows take its placeholder's place, and only the same image is ever reused") {
  const SeeingModel model;
  EngineOptions options = small_options();
  options.snapshots = true;
  const Engine engine(model.path(), options);
  Session session(engine);
  const std::size_t positions = engine.positions(prompt_with(1));
  REQUIRE(positions == 4 + 3 * 2);
  REQUIRE(positions == engine.positions(prompt_with(2)));

  const Logits first = logits_after(session, prompt_with(1));
  CHECK(session.prefill(prompt_with(2)) == 0);
  CHECK((copy_of(session.logits()) != first));
  CHECK(session.prefill(prompt_with(1)) == positions - 1);
  CHECK((copy_of(session.logits()) == first));

  options.batch = 3;
  CHECK((fresh_logits(model.path(), prompt_with(1), options) == first));
}

TEST_CASE("the recommended budget has room for an image") {
  const SeeingModel model;
  EngineOptions options = small_options();
  options.budget_bytes = plan(model.path(), options).recommended_bytes;
  CHECK((fresh_logits(model.path(), prompt_with(1), options) == fresh_logits(model.path(), prompt_with(1))));
}

TEST_CASE("every try advances an image's encoding, with just enough memory and another image between them") {
  const SeeingModel model;
  EngineOptions options = small_options();
  options.sessions = 2;
  const MemoryPlan bounds = plan(model.path(), options);
  options.budget_bytes = bounds.resident_floor_bytes + bounds.vision_bytes;
  const Engine engine(model.path(), options);
  std::array sessions{Session(engine), Session(engine)};

  const std::size_t parts_and_sublayers = SmallTower::blocks + 2 + 2 * engine.info().layers;
  std::size_t tries = 0;
  for (bool done = false; !done;) {
    REQUIRE(++tries <= parts_and_sublayers);
    for (unsigned index = 0; index < 2; ++index) {
      std::stop_source stop;
      const PrefillOptions give_up{[&](std::uint64_t, std::uint64_t) { stop.request_stop(); }};
      done = !error_from([&] { sessions[index].prefill(prompt_with(index), give_up, stop.get_token()); });
    }
  }
  CHECK(tries == parts_and_sublayers);
  CHECK((copy_of(sessions[0].logits()) == fresh_logits(model.path(), prompt_with(0))));
  CHECK((copy_of(sessions[1].logits()) == fresh_logits(model.path(), prompt_with(1))));
}

TEST_CASE("a saved conversation keeps its images") {
  const SeeingModel model;
  const TempDir dir;
  Session session{Engine(model.path(), small_options())};
  const Logits expected = logits_after(session, prompt_with(3));
  session.save(dir / "talk");
  session.prefill(random_prompt(3));
  session.load(dir / "talk");
  CHECK(session.content().images.at(0).bytes == prompt_with(3).images[0].bytes);
  CHECK((copy_of(session.logits()) == expected));
}

TEST_CASE("images that do not pair off, are broken or do not fit the budget are refused, and text goes on") {
  const SeeingModel model;
  EngineOptions options = small_options();
  options.budget_bytes = plan(model.path(), options).floor_bytes;
  Session session{Engine(model.path(), options)};
  Prompt prompt = prompt_with(1);
  check_refusal([&] { session.prefill(prompt); }, ErrorCode::out_of_memory, "the image 1.png needs");
  prompt.tokens.push_back(image_token);
  check_refusal([&] { session.prefill(prompt); }, ErrorCode::invalid_argument, "1 images but 2 placeholders");
  prompt.tokens = {1};
  check_refusal([&] { session.prefill(prompt); }, ErrorCode::invalid_argument, "1 images but 0 placeholders");
  CHECK_THROWS_WITH(session.prefill({{image_token}, {{"notes.txt", "not a picture"}}}), mentions("notes.txt"));
  CHECK((logits_after(session, random_prompt(5)) == fresh_logits(model.path(), random_prompt(5))));
}

TEST_CASE("a broken vision.json stands in the way of images only") {
  const SeeingModel model;
  write_bytes(model / "vision.json", "{");
  reseal(model.path());
  Session session{Engine(model.path(), small_options())};
  CHECK(session.prefill(random_prompt(3)) == 0);
  check_refusal([&] { session.prefill(prompt_with(1)); }, ErrorCode::bad_file, "vision.json");
}

}  // namespace waste::test
