#include "image/image.hpp"

#include <png.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "image/resize.hpp"
#include "support/checksum.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/files.hpp"
#include "waste/error.hpp"

namespace waste::vision {
namespace {

std::string image_fixture(const std::string& name) { return test::read_bytes(test::data_dir() / "images" / name); }

void put_big_endian(std::string& bytes, std::size_t at, std::size_t size, std::uint32_t value) {
  for (std::size_t i = size; i-- > 0; value >>= 8) bytes[at + i] = static_cast<char>(value);
}

std::string png_claiming(std::uint32_t width, std::uint32_t height) {
  std::string png = image_fixture("rgb.png");
  put_big_endian(png, 16, 4, width);
  put_big_endian(png, 20, 4, height);
  put_big_endian(png, 29, 4, crc32(std::as_bytes(std::span(png).subspan(12, 17))));
  return png;
}

/// Pillow writes neither interlacing nor 16-bit colour.
std::string interlaced_16_bit_png(const Bitmap& bitmap) {
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto write = [](png_structp from, png_bytep bytes, std::size_t count) {
    static_cast<std::string*>(png_get_io_ptr(from))->append(bytes, bytes + count);
  };
  png_set_write_fn(png, &file, write, [](png_structp) {});
  png_set_IHDR(png, info, bitmap.stored.width, bitmap.stored.height, 16, PNG_COLOR_TYPE_RGBA, PNG_INTERLACE_ADAM7, 0,
               0);
  std::vector<png_byte> samples;
  for (const Pixel p : bitmap.pixels)
    samples.insert(samples.end(), {p.red, p.red, p.green, p.green, p.blue, p.blue, p.alpha, p.alpha});
  std::vector<png_bytep> rows(bitmap.stored.height);
  for (std::size_t y = 0; y < rows.size(); ++y) rows[y] = &samples[8 * y * bitmap.stored.width];
  png_write_info(png, info);
  png_write_image(png, rows.data());
  png_write_end(png, info);
  png_destroy_write_struct(&png, &info);
  return file;
}

TEST_CASE("every kind of file is decoded and resized within one level of Pillow", "[pillow]") {
  const char* more_cases = std::getenv("WASTE_IMAGE_CASES");
  std::size_t cases = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(more_cases != nullptr ? more_cases : test::data_dir() / "images")) {
    if (entry.path().extension() != ".rgba") continue;
    const std::filesystem::path sized = entry.path().stem();
    const std::string sides = sized.extension().string().substr(1);  // WIDTHxHEIGHT
    const ImageSize size{.width = std::stoul(sides), .height = std::stoul(sides.substr(sides.find('x') + 1))};
    const std::string name = sized.stem().string();
    const std::string bytes = test::read_bytes(entry.path().parent_path() / name);
    const std::string expected = test::read_bytes(entry.path());
    CAPTURE(name);

    const Bitmap source = decode_image(name, bytes);
    CHECK(probe_image(name, bytes) == source.size());
    const Bitmap resized = resize(source, size);
    const auto got = std::as_bytes(std::span(resized.pixels));
    REQUIRE(got.size() == expected.size());
    int worst = 0;
    for (std::size_t i = 0; i < got.size(); ++i) {
      worst = std::max(worst, std::abs(std::to_integer<int>(got[i]) - static_cast<unsigned char>(expected[i])));
    }
    CHECK(worst <= 1);
    ++cases;
  }
  CHECK(cases >= 25);
}

TEST_CASE("an interlaced 16-bit PNG gives the pixels of a plain one") {
  const Bitmap plain = decode_image("plain", image_fixture("alpha.png"));
  CHECK(decode_image("interlaced", interlaced_16_bit_png(plain)).pixels == plain.pixels);
}

TEST_CASE("an unchanged size keeps the colour of transparent pixels") {
  const Bitmap bitmap = decode_image("alpha", image_fixture("alpha.png"));
  CHECK(resize(bitmap, bitmap.size()).pixels == bitmap.pixels);
}

TEST_CASE("a truncated file is refused by name before decoding") {
  const std::string bytes = image_fixture(
      GENERATE("rgb.png", "baseline.jpg", "progressive.jpg", "lossy.webp", "animated.webp", "interlaced.gif"));
  for (std::size_t size = 0; size + 4 < bytes.size(); size += 7) {
    REQUIRE_THROWS_WITH(probe_image("cut.img", bytes.substr(0, size)), mentions("cut.img"));
  }
}

TEST_CASE("lost pixel data is refused rather than painted grey") {
  std::string bytes = image_fixture(GENERATE("rgb.png", "baseline.jpg"));
  bytes.erase(bytes.size() - 70, 50);
  CHECK_THROWS_WITH(decode_image("holed.img", bytes), mentions("holed.img"));
}

TEST_CASE("an oversized image is refused by name from its header") {
  CHECK(probe_image("big.png", png_claiming(8192, 8192)) == ImageSize{8192, 8192});
  CHECK_THROWS_WITH(probe_image("big.png", png_claiming(8192, 8193)), mentions("big.png is 8192x8193"));
  CHECK_THROWS_WITH(decode_image("big.png", png_claiming(0x7fffffff, 1)), mentions("big.png"));
  std::string jpeg = image_fixture("baseline.jpg");
  put_big_endian(jpeg, jpeg.find("\xff\xc0") + 5, 4, 60000U << 16 | 50000U);
  CHECK_THROWS_WITH(decode_image("big.jpg", jpeg), mentions("big.jpg is 50000x60000"));
  std::string gif = image_fixture("animated.gif");
  gif.replace(6, 4, "\xff\x7f\xff\x7f");
  CHECK_THROWS_WITH(decode_image("big.gif", gif), mentions("big.gif is 32767x32767"));
}

TEST_CASE("a file of another kind is refused by name") {
  CHECK_THROWS_WITH(probe_image("cat.bmp", "BM"), mentions("cat.bmp is not a PNG, JPEG, WebP or GIF"));
}

TEST_CASE("a changed byte gives an error or an image of the probed size") {
  const std::string sound = image_fixture(
      GENERATE("exif-6.png", "exif-6.jpg", "progressive.jpg", "animated.webp", "lossless.webp", "animated.gif"));
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::string bytes = sound;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      const Bitmap bitmap = decode_image("changed.img", bytes);
      REQUIRE(bitmap.pixels.size() == probe_image("changed.img", bytes).pixels());
    } catch (const Error& error) {
      REQUIRE_THAT(error.what(), mentions("changed.img"));
    }
  }
}

TEST_CASE("a progressive JPEG counts its coefficients") {
  CHECK(decoder_bytes("a", image_fixture("progressive.jpg")) > decoder_bytes("b", image_fixture("baseline.jpg")));
}

}  // namespace
}  // namespace waste::vision
