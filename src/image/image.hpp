#pragma once
// PNG, JPEG, WebP and GIF files, as a viewer shows them. Colour profiles are not applied.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace waste::vision {

inline constexpr std::uint64_t max_image_pixels = std::uint64_t{1} << 26;
inline constexpr std::size_t max_image_side = 65500;

struct ImageSize {
  std::size_t width = 0;
  std::size_t height = 0;

  std::size_t pixels() const { return width * height; }
  bool operator==(const ImageSize&) const = default;
};

struct Pixel {
  std::uint8_t red = 0, green = 0, blue = 0, alpha = 0;

  bool operator==(const Pixel&) const = default;
};

struct Bitmap {
  ImageSize stored;           ///< of `pixels`, which are row by row
  std::vector<Pixel> pixels;  ///< not premultiplied
  int orientation = 1;        ///< EXIF's, 1 to 8
  bool is_indexed = false;    ///< from a palette or 1-bit file

  /// The size and the pixels once turned upright.
  ImageSize size() const;
  Pixel at(std::size_t x, std::size_t y) const;
};

/// The upright size. Decodes no pixel. Throws, naming `name`, if the file is of another kind, truncated or oversized.
ImageSize probe_image(std::string_view name, std::string_view bytes);

/// The most memory that decode_image() takes beyond the bitmap. Throws as probe_image() does.
std::uint64_t decoder_bytes(std::string_view name, std::string_view bytes);

/// Throws as probe_image() does, and also if the pixel data is damaged.
Bitmap decode_image(std::string_view name, std::string_view bytes);

}  // namespace waste::vision
