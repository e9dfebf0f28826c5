#include <png.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <new>

#include "image/decoder.hpp"
#include "support/fail.hpp"

namespace waste::vision {
namespace {

class PngDecoder final : public Decoder {
 public:
  PngDecoder(std::string_view name, std::string_view bytes) : name_(name), unread_(bytes) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  void read_header() {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    guarded([&] {
      png_set_read_fn(png_, this, on_read);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Compressed text and profiles can inflate without bound, and are of no use here.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
      png_read_info(png_, info_);
    });
  }

  Header header() const override {
    png_uint_32 exif_bytes = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &exif_bytes, &exif);
    return {
        .stored = {png_get_image_width(png_, info_), png_get_image_height(png_, info_)},
        .is_indexed = png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE || png_get_bit_depth(png_, info_) == 1,
        .is_complete = unread_.rfind("IEND") != std::string_view::npos,
        .exif = {exif, exif + exif_bytes}};
  }

  void decode(std::span<Pixel> pixels) override {
    const std::size_t width = png_get_image_width(png_, info_);
    guarded([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_gray_to_rgb(png_);
      png_set_add_alpha(png_, 0xff, PNG_FILLER_AFTER);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (std::size_t at = 0; at < pixels.size(); at += width) {
          png_read_row(png_, reinterpret_cast<png_bytep>(&pixels[at]), nullptr);
        }
      }
    });
  }

 private:
  /// libpng leaves by longjmp, so `calls` must own nothing.
  template <class Calls>
  void guarded(Calls calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) fail(ErrorCode::bad_file, "{} is a damaged PNG: {}", name_, message_.data());
    calls();
  }

  static void on_error(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngDecoder*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(png, 1);
  }

  static void on_read(png_structp png, png_bytep to, std::size_t bytes) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (bytes > unread.size()) png_error(png, "it is truncated");
    std::memcpy(to, unread.data(), bytes);
    unread.remove_prefix(bytes);
  }

  std::string_view name_;
  std::string_view unread_;
  std::array<char, 200> message_{};
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

}  // namespace

std::unique_ptr<Decoder> open_png(std::string_view name, std::string_view bytes) {
  auto decoder = std::make_unique<PngDecoder>(name, bytes);
  decoder->read_header();
  return decoder;
}

}  // namespace waste::vision
