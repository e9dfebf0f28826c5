#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "image/image.hpp"

namespace waste::vision {

/// An image file whose header has been read. Its name and bytes must outlive it. Errors name the file.
class Decoder {
 public:
  struct Header {
    ImageSize stored;
    bool is_indexed = false;
    bool is_complete = false;       ///< the format's end marker is there
    std::string exif;               ///< from the TIFF header on; empty if there is none
    std::uint64_t extra_bytes = 0;  ///< what decode() allocates in proportion to the area
  };

  virtual ~Decoder() = default;
  virtual Header header() const = 0;
  /// Fills the stored pixels, row by row. At most once.
  virtual void decode(std::span<Pixel> pixels) = 0;
};

/// What precedes the TIFF header in a JPEG's EXIF segment.
inline constexpr std::string_view exif_signature{"Exif\0\0", 6};

std::unique_ptr<Decoder> open_png(std::string_view name, std::string_view bytes);
std::unique_ptr<Decoder> open_jpeg(std::string_view name, std::string_view bytes);
std::unique_ptr<Decoder> open_webp(std::string_view name, std::string_view bytes);
std::unique_ptr<Decoder> open_gif(std::string_view name, std::string_view bytes);

}  // namespace waste::vision
