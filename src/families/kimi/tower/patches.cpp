#include "families/kimi/tower/patches.hpp"

#include <algorithm>
#include <cmath>

#include "support/sizes.hpp"

namespace waste::families::k3 {
namespace {

constexpr std::size_t longest_side = 512 * patch_side;

std::array<float, 3> over_chessboard(Pixel pixel, std::size_t x, std::size_t y) {
  constexpr std::size_t square = 8;
  const float behind = (x / square + y / square) % 2 == 0 ? 255 : 180;
  const float alpha = static_cast<float>(pixel.alpha) / 255;
  const auto blend = [&](float value) { return std::trunc(alpha * value + (1 - alpha) * behind); };
  return {blend(pixel.red), blend(pixel.green), blend(pixel.blue)};
}

}  // namespace

ImageSize fit_to_patches(ImageSize source, std::size_t max_patches) {
  const auto ratio = [](std::size_t a, std::size_t b) { return static_cast<double>(a) / static_cast<double>(b); };
  const auto whole_patches = [](std::size_t side) { return std::max<std::size_t>(1, side / patch_side); };
  const double scale =
      std::min({1.0, std::sqrt(ratio(max_patches, whole_patches(source.width) * whole_patches(source.height))),
                ratio(longest_side, source.width), ratio(longest_side, source.height)});
  const auto scaled = [&](std::size_t side) {
    return std::clamp<std::size_t>(static_cast<std::size_t>(scale * static_cast<double>(side)), 1, longest_side);
  };
  return {scaled(source.width), scaled(source.height)};
}

Grid covering_grid(ImageSize size) {
  const auto cover = [](std::size_t side) { return round_up(divide_up(side, patch_side), tile_side); };
  return {cover(size.height), cover(size.width)};
}

Patches cut_into_patches(const Bitmap& bitmap, const Normalisation& normalisation) {
  const ImageSize size = bitmap.size();
  const Grid grid = covering_grid(size);
  std::vector<float> values(grid.patches() * patch_values);
  for (std::size_t y = 0; y < grid.rows * patch_side; ++y) {
    for (std::size_t x = 0; x < grid.columns * patch_side; ++x) {
      const auto colour =
          x < size.width && y < size.height ? over_chessboard(bitmap.at(x, y), x, y) : std::array<float, 3>{};
      const std::size_t patch = y / patch_side * grid.columns + x / patch_side;
      for (std::size_t channel = 0; channel < colour.size(); ++channel) {
        values[patch * patch_values + (channel * patch_side + y % patch_side) * patch_side + x % patch_side] =
            (colour[channel] / 255 - normalisation.mean[channel]) / normalisation.deviation[channel];
      }
    }
  }
  return {grid, std::move(values)};
}

}  // namespace waste::families::k3
