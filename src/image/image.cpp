#include "image/image.hpp"

#include <libexif/exif-data.h>

#include <utility>

#include "image/decoder.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::vision {
namespace {

/// Any library's tables and a few of the widest rows.
constexpr std::uint64_t decoder_fixed_bytes = 8 * mib;

/// Like a viewer, takes damaged metadata to mean upright.
int read_orientation(const std::string& exif) {
  if (exif.empty()) return 1;
  const std::string segment = std::string(exif_signature) + exif;
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(segment.data()),
                              static_cast<unsigned>(segment.size())),
      exif_data_unref);
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort)) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

std::unique_ptr<Decoder> open_by_signature(std::string_view name, std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return open_png(name, bytes);
  if (bytes.starts_with("\xff\xd8\xff")) return open_jpeg(name, bytes);
  if (bytes.starts_with("RIFF") && bytes.find("WEBP") == 8) return open_webp(name, bytes);
  if (bytes.starts_with("GIF8")) return open_gif(name, bytes);
  if (bytes.empty()) fail(ErrorCode::bad_file, "{} is empty", name);
  fail(ErrorCode::bad_file, "{} is not a PNG, JPEG, WebP or GIF; convert it to one of those", name);
}

std::unique_ptr<Decoder> open_checked(std::string_view name, std::string_view bytes) {
  auto decoder = open_by_signature(name, bytes);
  const Decoder::Header header = decoder->header();
  const auto [width, height] = header.stored;
  if (width > max_image_side || height > max_image_side || header.stored.pixels() > max_image_pixels) {
    fail(ErrorCode::invalid_argument, "{} is {}x{}, over the limit of {} pixels and {} a side; scale it down", name,
         width, height, max_image_pixels, max_image_side);
  }
  if (!header.is_complete) fail(ErrorCode::bad_file, "{} is truncated: the end of the image is missing", name);
  return decoder;
}

/// Returns read(), and makes the image the field of its errors.
template <class Read>
auto blaming_image(std::string_view name, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(error.code(), error.what(), name.empty() ? "image" : std::string(name));
  }
}

Bitmap without_pixels(const Decoder::Header& header) {
  return {header.stored, {}, read_orientation(header.exif), header.is_indexed};
}

}  // namespace

ImageSize Bitmap::size() const { return orientation > 4 ? ImageSize{stored.height, stored.width} : stored; }

Pixel Bitmap::at(std::size_t x, std::size_t y) const {
  if (orientation > 4) std::swap(x, y);
  if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8) x = stored.width - 1 - x;
  if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7) y = stored.height - 1 - y;
  return pixels[y * stored.width + x];
}

ImageSize probe_image(std::string_view name, std::string_view bytes) {
  return blaming_image(name, [&] { return without_pixels(open_checked(name, bytes)->header()).size(); });
}

std::uint64_t decoder_bytes(std::string_view name, std::string_view bytes) {
  return decoder_fixed_bytes + open_checked(name, bytes)->header().extra_bytes;
}

Bitmap decode_image(std::string_view name, std::string_view bytes) {
  return blaming_image(name, [&] {
    const auto decoder = open_checked(name, bytes);
    Bitmap bitmap = without_pixels(decoder->header());
    bitmap.pixels.resize(bitmap.stored.pixels());
    decoder->decode(bitmap.pixels);
    return bitmap;
  });
}

}  // namespace waste::vision
