#include <webp/decode.h>
#include <webp/demux.h>

#include "image/decoder.hpp"
#include "support/fail.hpp"

namespace waste::vision {
namespace {

/// Of an animation, the first frame.
class WebpDecoder final : public Decoder {
 public:
  WebpDecoder(std::string_view name, std::string_view bytes) : name_(name) {
    const WebPData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
    demuxer_.reset(WebPDemuxPartial(&data, &state_));
    if (!demuxer_) fail(ErrorCode::bad_file, "{} is a truncated or damaged WebP", name_);
  }

  Header header() const override {
    Header header;
    header.stored = {WebPDemuxGetI(demuxer_.get(), WEBP_FF_CANVAS_WIDTH),
                     WebPDemuxGetI(demuxer_.get(), WEBP_FF_CANVAS_HEIGHT)};
    header.is_complete = state_ == WEBP_DEMUX_DONE;
    header.extra_bytes = 6 * header.stored.pixels();  // a lossless picture or alpha plane is decoded whole first
    if (WebPChunkIterator exif; WebPDemuxGetChunk(demuxer_.get(), "EXIF", 1, &exif) != 0) {
      header.exif.assign(exif.chunk.bytes, exif.chunk.bytes + exif.chunk.size);
      if (header.exif.starts_with(exif_signature)) header.exif.erase(0, exif_signature.size());
    }
    return header;
  }

  void decode(std::span<Pixel> pixels) override {
    WebPIterator frame;
    if (WebPDemuxGetFrame(demuxer_.get(), 1, &frame) == 0) fail(ErrorCode::bad_file, "{} has no picture", name_);
    // The demuxer has checked that the frame lies inside the canvas.
    const std::size_t width = WebPDemuxGetI(demuxer_.get(), WEBP_FF_CANVAS_WIDTH);
    const std::span<Pixel> area = pixels.subspan(frame.y_offset * width + frame.x_offset);
    if (WebPDecodeRGBAInto(frame.fragment.bytes, frame.fragment.size, reinterpret_cast<std::uint8_t*>(area.data()),
                           area.size_bytes(), static_cast<int>(width * sizeof(Pixel))) == nullptr) {
      fail(ErrorCode::bad_file, "{} is a damaged WebP", name_);
    }
  }

 private:
  std::string_view name_;
  WebPDemuxState state_ = WEBP_DEMUX_PARSE_ERROR;
  std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> demuxer_{nullptr, WebPDemuxDelete};
};

}  // namespace

std::unique_ptr<Decoder> open_webp(std::string_view name, std::string_view bytes) {
  return std::make_unique<WebpDecoder>(name, bytes);
}

}  // namespace waste::vision
