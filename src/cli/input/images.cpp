#include "cli/input/images.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/fail.hpp"
#include "support/files.hpp"
#include "support/sizes.hpp"

namespace waste::cli {
namespace {

constexpr std::uint64_t max_image_file_bytes = 64 * mib;
constexpr std::size_t max_images = 32;

}  // namespace

void declare_images(Flags& flags, std::vector<std::filesystem::path>& files) {
  flags.add("--image", "FILE", "A PNG, JPEG, WebP or GIF to place before the text; repeatable",
            [&files](const std::string& file) {
              if (files.size() == max_images) throw UsageError(fmt::format("at most {} images are taken", max_images));
              files.emplace_back(file);
            });
}

std::vector<Image> read_images(std::span<const std::filesystem::path> files, const std::filesystem::path& model,
                               std::uint64_t room_bytes) {
  if (files.empty()) return {};
  try {
    check_vision(model);
  } catch (const Error& error) {
    fail(error.code(), "{} cannot be used: {}", files.front().string(), error.what());
  }
  std::vector<Image> images;
  for (const std::filesystem::path& file : files) {
    try {
      images.push_back({file.string(), read_file(file, std::min(room_bytes, max_image_file_bytes))});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::bad_file || room_bytes >= max_image_file_bytes) throw;
      fail(ErrorCode::out_of_memory, "{} is larger than the {} that is left for images; raise --budget or shrink it",
           file.string(), format_size(room_bytes));
    }
    room_bytes -= images.back().bytes.size();
  }
  return images;
}

std::uint64_t total_bytes(std::span<const Image> images) {
  std::uint64_t bytes = 0;
  for (const Image& image : images) bytes += image.bytes.size();
  return bytes;
}

}  // namespace waste::cli
