#include "image/resize.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace waste::vision {
namespace {

/// Of a weight. Leaves an int32 room for 8-bit values and the filter's overshoot.
constexpr int fraction_bits = 22;

/// The source pixels that make one result along an axis.
struct Taps {
  std::size_t first = 0;
  std::vector<std::int32_t> weights;
};

double keys_cubic(double x) {
  x = std::abs(x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

std::vector<Taps> bicubic_taps(std::size_t from, std::size_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double widening = std::max(1.0, step);
  std::vector<Taps> all(to);
  std::vector<double> exact;
  for (std::size_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step;
    all[i].first = static_cast<std::size_t>(std::max(0.0, centre - 2 * widening + 0.5));
    const std::size_t end = std::min(from, static_cast<std::size_t>(std::floor(centre + 2 * widening + 0.5)));
    exact.clear();
    for (std::size_t at = all[i].first; at < end; ++at) {
      exact.push_back(keys_cubic((static_cast<double>(at) - centre + 0.5) / widening));
    }
    const double sum = std::accumulate(exact.begin(), exact.end(), 0.0);
    for (const double weight : exact) {
      all[i].weights.push_back(static_cast<std::int32_t>(std::lround(weight / sum * (1 << fraction_bits))));
    }
  }
  return all;
}

Pixel filter(const Taps& taps, const Pixel* line, std::size_t stride) {
  std::array<std::int32_t, 4> sums{};
  for (std::size_t i = 0; i < taps.weights.size(); ++i) {
    const Pixel pixel = line[(taps.first + i) * stride];
    const std::int32_t weight = taps.weights[i];
    sums = {sums[0] + weight * pixel.red, sums[1] + weight * pixel.green, sums[2] + weight * pixel.blue,
            sums[3] + weight * pixel.alpha};
  }
  const auto level = [](std::int32_t sum) {
    return static_cast<std::uint8_t>(std::clamp((sum + (1 << (fraction_bits - 1))) >> fraction_bits, 0, 255));
  };
  return {level(sums[0]), level(sums[1]), level(sums[2]), level(sums[3])};
}

Pixel premultiply(Pixel pixel) {
  if (pixel.alpha == 255) return pixel;
  const auto scale = [&](std::uint8_t value) { return static_cast<std::uint8_t>((value * pixel.alpha + 127) / 255); };
  return {scale(pixel.red), scale(pixel.green), scale(pixel.blue), pixel.alpha};
}

Pixel unpremultiply(Pixel pixel) {
  if (pixel.alpha == 255 || pixel.alpha == 0) return pixel;
  const auto scale = [&](std::uint8_t value) {
    return static_cast<std::uint8_t>(std::min(255, 255 * value / pixel.alpha));
  };
  return {scale(pixel.red), scale(pixel.green), scale(pixel.blue), pixel.alpha};
}

/// Premultiplied rows of `width` pixels, one for each of the source's.
std::vector<Pixel> filter_across(const Bitmap& source, std::size_t width) {
  const ImageSize from = source.size();
  const std::vector<Taps> columns = bicubic_taps(from.width, width);
  std::vector<Pixel> result(width * from.height);
  std::vector<Pixel> line(from.width);
  for (std::size_t y = 0; y < from.height; ++y) {
    for (std::size_t x = 0; x < from.width; ++x) line[x] = premultiply(source.at(x, y));
    for (std::size_t x = 0; x < width; ++x) result[y * width + x] = filter(columns[x], line.data(), 1);
  }
  return result;
}

void resize_bicubic(const Bitmap& source, Bitmap& result) {
  const auto [width, height] = result.stored;
  const std::vector<Pixel> narrowed = filter_across(source, width);
  for (const Taps& taps : bicubic_taps(source.size().height, height)) {
    for (std::size_t x = 0; x < width; ++x) result.pixels.push_back(unpremultiply(filter(taps, &narrowed[x], width)));
  }
}

/// The position is accumulated, as in Pillow, so that exact ties fall the same way.
std::vector<std::size_t> nearest_sources(std::size_t from, std::size_t to) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  std::vector<std::size_t> sources(to);
  double centre = step / 2;
  for (std::size_t& source : sources) {
    source = std::min(from - 1, static_cast<std::size_t>(centre));
    centre += step;
  }
  return sources;
}

void resize_nearest(const Bitmap& source, Bitmap& result) {
  const std::vector<std::size_t> columns = nearest_sources(source.size().width, result.stored.width);
  for (const std::size_t y : nearest_sources(source.size().height, result.stored.height)) {
    for (const std::size_t x : columns) result.pixels.push_back(source.at(x, y));
  }
}

}  // namespace

Bitmap resize(const Bitmap& source, ImageSize size) {
  Bitmap result{.stored = size};
  result.pixels.reserve(size.pixels());
  if (source.is_indexed || size == source.size()) {
    resize_nearest(source, result);
  } else {
    resize_bicubic(source, result);
  }
  return result;
}

std::uint64_t resize_bytes(ImageSize source, ImageSize size) {
  constexpr std::size_t taps_bytes_per_source_line = 128;
  return sizeof(Pixel) * size.width * (source.height + size.height) +
         taps_bytes_per_source_line * std::max(source.width, source.height);
}

}  // namespace waste::vision
