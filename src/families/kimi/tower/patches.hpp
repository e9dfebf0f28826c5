#pragma once
// K3's preprocessing: from a bitmap to the tower's input.

#include <array>
#include <cstddef>
#include <vector>

#include "image/image.hpp"

namespace waste::families::k3 {

using vision::Bitmap;
using vision::ImageSize;
using vision::Pixel;

inline constexpr std::size_t patch_side = 14;
inline constexpr std::size_t patch_values = 3 * patch_side * patch_side;
/// The projector makes one position of each square of this many patches a side.
inline constexpr std::size_t tile_side = 2;

struct Grid {
  std::size_t rows = 0;
  std::size_t columns = 0;

  std::size_t patches() const { return rows * columns; }
  std::size_t tiles() const { return patches() / (tile_side * tile_side); }
};

struct Patches {
  Grid grid;
  std::vector<float> values;  ///< [grid row][grid column][channel][row][column]
};

struct Normalisation {
  std::array<float, 3> mean{0.5F, 0.5F, 0.5F};
  std::array<float, 3> deviation{0.5F, 0.5F, 0.5F};
};

/// The size to scale to: never larger, of the same aspect, and of about `max_patches` whole patches at most.
ImageSize fit_to_patches(ImageSize source, std::size_t max_patches);

/// The whole tiles that cover an image. Padding can take them a little over the `max_patches` it was fitted to.
Grid covering_grid(ImageSize size);

/// Shows a chessboard through transparent pixels, pads with black, and normalises.
Patches cut_into_patches(const Bitmap& bitmap, const Normalisation& normalisation);

}  // namespace waste::families::k3
