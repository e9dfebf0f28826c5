#include <array>
#include <csetjmp>
#include <cstdio>

// clang-format off: libjpeg's headers need <cstdio>, and each other in this order.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "image/decoder.hpp"
#include "support/fail.hpp"
#include "support/sizes.hpp"

namespace waste::vision {
namespace {

/// Encoders write about ten. Each costs a pass over the image, however few bytes it has.
constexpr int max_scans = 256;
constexpr int exif_marker = JPEG_APP0 + 1;

/// JPEG stores inks inverted: 255 is none.
Pixel from_inks(Pixel inks) {
  const auto mix = [&](std::uint8_t ink) { return static_cast<std::uint8_t>((ink * inks.alpha + 127) / 255); };
  return {mix(inks.red), mix(inks.green), mix(inks.blue), 255};
}

class JpegDecoder final : public Decoder {
 public:
  explicit JpegDecoder(std::string_view name) : name_(name) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() override { jpeg_destroy_decompress(&jpeg_); }

  void read_header(std::string_view bytes) {
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, exif_marker, 0xffff);
      jpeg_read_header(&jpeg_, TRUE);
      keeps_coefficients_ = jpeg_has_multiple_scans(&jpeg_) != FALSE;
    });
  }

  Header header() const override {
    const std::string_view scans(reinterpret_cast<const char*>(jpeg_.src->next_input_byte), jpeg_.src->bytes_in_buffer);
    return {.stored = {jpeg_.image_width, jpeg_.image_height},
            .is_complete = scans.rfind("\xff\xd9") != std::string_view::npos,
            .exif = exif(),
            .extra_bytes = keeps_coefficients_ ? coefficient_bytes() : 0};
  }

  void decode(std::span<Pixel> pixels) override {
    const bool has_inks = jpeg_.out_color_space == JCS_CMYK;
    if (!has_inks) jpeg_.out_color_space = JCS_EXT_RGBA;
    guarded([&] {
      jpeg_start_decompress(&jpeg_);
      for (std::size_t at = 0; at < pixels.size(); at += jpeg_.output_width) {
        auto* row = reinterpret_cast<JSAMPROW>(&pixels[at]);
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
    });
    if (!has_inks) return;
    for (Pixel& pixel : pixels) pixel = from_inks(pixel);
  }

 private:
  std::string exif() const {
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(exif_signature)) return std::string(data.substr(exif_signature.size()));
    }
    return {};
  }

  std::uint64_t coefficient_bytes() const {
    std::uint64_t blocks = 0;
    for (const auto& component : std::span(jpeg_.comp_info, static_cast<std::size_t>(jpeg_.num_components))) {
      blocks += round_up(component.width_in_blocks, component.h_samp_factor) *
                round_up(component.height_in_blocks, component.v_samp_factor);
    }
    return blocks * sizeof(JBLOCK);
  }

  /// libjpeg leaves by longjmp, so `calls` must own nothing.
  template <class Calls>
  void guarded(Calls calls) {
    if (setjmp(escape_) != 0) fail(ErrorCode::bad_file, "{} is not a readable JPEG: {}", name_, message_.data());
    calls();
  }

  static void on_error(j_common_ptr jpeg) {
    auto& self = *static_cast<JpegDecoder*>(jpeg->client_data);
    jpeg->err->format_message(jpeg, self.message_.data());
    std::longjmp(self.escape_, 1);
  }

  /// libjpeg only warns of lost data, and paints grey in its place.
  static void on_message(j_common_ptr jpeg, int /*level*/) {
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) {
      on_error(jpeg);
    }
  }

  static void on_progress(j_common_ptr jpeg) {
    auto& self = *static_cast<JpegDecoder*>(jpeg->client_data);
    if (self.jpeg_.input_scan_number <= max_scans) return;
    std::snprintf(self.message_.data(), self.message_.size(), "it has more than %d scans", max_scans);
    std::longjmp(self.escape_, 1);
  }

  std::string_view name_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  bool keeps_coefficients_ = false;
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(std::string_view name, std::string_view bytes) {
  auto decoder = std::make_unique<JpegDecoder>(name);
  decoder->read_header(bytes);
  return decoder;
}

}  // namespace waste::vision
