#pragma once

#include <cstdint>

#include "image/image.hpp"

namespace waste::vision {

/// The upright image at `size`, by the bicubic filter of Pillow 12, which the model's own preprocessing uses: across
/// and then down, antialiased, in 8 bits, on premultiplied alpha, and by nearest neighbour for an indexed image.
Bitmap resize(const Bitmap& source, ImageSize size);

/// The most memory that resize() takes, its result included.
std::uint64_t resize_bytes(ImageSize source, ImageSize size);

}  // namespace waste::vision
