#include <cmath>

#include "families/kimi/tower/patches.hpp"
#include "tests/helpers/catch.hpp"

namespace waste::families::k3 {

TEST_CASE("images are scaled down to the patch budget, never up, and padded to whole tiles") {
  CHECK(covering_grid(fit_to_patches({896, 896}, 65536)).tiles() == 1024);
  CHECK(fit_to_patches({896, 896}, 1024) == ImageSize{448, 448});
  CHECK(fit_to_patches({4032, 3024}, 1024) == ImageSize{517, 387});
  CHECK(fit_to_patches({30, 20}, 1024) == ImageSize{30, 20});
  CHECK(fit_to_patches({14336, 1}, 65536) == ImageSize{7168, 1});
  CHECK(covering_grid({29, 1}).columns == 4);
  CHECK(covering_grid({29, 1}).rows == 2);
}

TEST_CASE("patches are channel by channel, with a chessboard behind and black beyond") {
  Bitmap bitmap{{20, 16}, std::vector<Pixel>(320)};
  bitmap.pixels[15 * 20 + 17] = {255, 0, 51, 255};
  bitmap.pixels[1] = {0, 0, 0, 100};
  const Patches patches = cut_into_patches(bitmap, {});
  const auto level = [&](std::size_t patch, std::size_t channel, std::size_t y, std::size_t x) {
    return std::lround((patches.values.at(patch * 588 + channel * 196 + y * 14 + x) + 1) * 127.5);
  };
  CHECK(level(0, 0, 0, 0) == 255);
  CHECK(level(0, 1, 0, 8) == 180);
  CHECK(level(0, 2, 8, 8) == 255);
  CHECK(level(0, 0, 0, 1) == 155);
  CHECK(level(3, 0, 1, 3) == 255);
  CHECK(level(3, 1, 1, 3) == 0);
  CHECK(level(3, 2, 1, 3) == 51);
  CHECK(level(1, 0, 0, 6) == 0);
}

}  // namespace waste::families::k3
