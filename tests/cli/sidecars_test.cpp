#include "tests/cli/fixtures.hpp"
#include "tests/helpers/tower.hpp"

namespace waste::test {
namespace {

void add_small_tower(const TinyModel& model) {
  const std::string ids = output_of({"tokenize", model.path(), "<|media_pad|>"});
  SmallTower{.text_width = 160, .placeholder = std::stoi(ids)}.add_to(model.path());
}

}  // namespace

TEST_CASE("an image reaches the model") {
  const TinyModel model(tiny_k3);
  add_small_tower(model);
  const std::filesystem::path images = data_dir() / "images";
  const auto top_with = [&](const char* file) {
    return json_of({"eval", model.path(), "hi", "--image", images / file})["top"];
  };
  CHECK(top_with("exif-2.jpg") == top_with("exif-2.jpg"));
  CHECK(top_with("exif-2.jpg") != top_with("exif-3.jpg"));
  const Outcome outcome = waste_pipe({"run", model.path(), "hi", "-n", "2", "--image", images / "rgb.png"});
  CHECK(outcome.code == 0);
  CHECK_THAT(outcome.err, mentions("image tokens]"));
}

TEST_CASE("verify names a broken tokenizer, chat format or vision file") {
  const std::string file = GENERATE("tokenizer.model", "specials.json", "chat.json", "vision.json");
  const TinyModel model(tiny_k3);
  add_small_tower(model);
  output_of({"verify", model.path()});
  write_bytes(model / file, "{");
  const Outcome outcome = waste_pipe({"verify", model.path()});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, mentions(file));
}

TEST_CASE("flags that cannot be honoured together, or by this container, are refused") {
  check_refused({"serve", shared_model(), "--vision", "--port", "0"}, 1, "no vision tower");
  const TempDir dir;
  check_refused({"run", shared_model(), "hi", "--snapshots", "off", "--state-dir", dir.path()}, 2, "--snapshots off");
  check_refused({"run", shared_model(), "hi", "--state-dir", dir.path(), "--snapshots", "off"}, 2, "--snapshots off");
}

}  // namespace waste::test
