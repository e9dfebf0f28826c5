#include <gif_lib.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "image/decoder.hpp"
#include "support/fail.hpp"

namespace waste::vision {
namespace {

/// Of an animation, the first frame. The canvas round a smaller frame is transparent.
class GifDecoder final : public Decoder {
 public:
  GifDecoder(std::string_view name, std::string_view bytes) : name_(name), unread_(bytes) {}
  GifDecoder(const GifDecoder&) = delete;
  GifDecoder& operator=(const GifDecoder&) = delete;
  ~GifDecoder() override {
    if (gif_ != nullptr) DGifCloseFile(gif_, nullptr);
  }

  void read_header() {
    int error = D_GIF_ERR_READ_FAILED;
    gif_ = DGifOpen(this, on_read, &error);
    if (gif_ == nullptr) refuse(error);
    for (GifRecordType record = UNDEFINED_RECORD_TYPE; record != IMAGE_DESC_RECORD_TYPE;) {
      check(DGifGetRecordType(gif_, &record));
      if (record == TERMINATE_RECORD_TYPE) refuse(D_GIF_ERR_NO_IMAG_DSCR);
      if (record == EXTENSION_RECORD_TYPE) read_extension();
    }
    check(DGifGetImageDesc(gif_));
    if (gif_->Image.Width <= 0 || gif_->Image.Height <= 0) refuse(D_GIF_ERR_NO_IMAG_DSCR);
    // The frame's data is blocks that each start with their length, up to an empty one.
    std::size_t at = 0;
    while (at < unread_.size() && unread_[at] != 0) at += 1 + static_cast<unsigned char>(unread_[at]);
    is_complete_ = at < unread_.size();
  }

  Header header() const override {
    const GifImageDesc& frame = gif_->Image;
    return {.stored = {static_cast<std::size_t>(std::max(gif_->SWidth, frame.Left + frame.Width)),
                       static_cast<std::size_t>(std::max(gif_->SHeight, frame.Top + frame.Height))},
            .is_indexed = true,
            .is_complete = is_complete_};
  }

  void decode(std::span<Pixel> pixels) override {
    const GifImageDesc& frame = gif_->Image;
    const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif_->SColorMap;
    if (palette == nullptr) refuse(D_GIF_ERR_NO_COLOR_MAP);
    const std::size_t width = header().stored.width;
    std::vector<GifPixelType> line(frame.Width);
    using Passes = std::vector<std::pair<int, int>>;  // each one's first row and step
    for (const auto& [first, step] : frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int row = first; row < frame.Height; row += step) {
        check(DGifGetLine(gif_, line.data(), frame.Width));
        std::ranges::transform(line, &pixels[(frame.Top + row) * width + frame.Left], [&](int index) {
          const GifColorType colour = index < palette->ColorCount ? palette->Colors[index] : GifColorType{};
          return Pixel{colour.Red, colour.Green, colour.Blue,
                       static_cast<std::uint8_t>(index == transparent_ ? 0 : 255)};
        });
      }
    }
  }

 private:
  void read_extension() {
    int kind = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(gif_, &kind, &block));
    GraphicsControlBlock control{};
    if (kind == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) check(DGifGetExtensionNext(gif_, &block));
  }

  void check(int result) const {
    if (result != GIF_OK) refuse(gif_->Error);
  }

  [[noreturn]] void refuse(int error) const {
    const char* cause = GifErrorString(error);
    fail(ErrorCode::bad_file, "{} is a truncated or damaged GIF: {}", name_, cause != nullptr ? cause : "no picture");
  }

  static int on_read(GifFileType* gif, GifByteType* to, int bytes) {
    std::string_view& unread = static_cast<GifDecoder*>(gif->UserData)->unread_;
    const std::size_t count = unread.copy(reinterpret_cast<char*>(to), bytes);
    unread.remove_prefix(count);
    return static_cast<int>(count);
  }

  std::string_view name_;
  std::string_view unread_;
  GifFileType* gif_ = nullptr;
  int transparent_ = NO_TRANSPARENT_COLOR;
  bool is_complete_ = false;
};

}  // namespace

std::unique_ptr<Decoder> open_gif(std::string_view name, std::string_view bytes) {
  auto decoder = std::make_unique<GifDecoder>(name, bytes);
  decoder->read_header();
  return decoder;
}

}  // namespace waste::vision
