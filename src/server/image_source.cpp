#include "server/image_source.hpp"

#include <charconv>
#include <filesystem>

#include "support/base64.hpp"
#include "support/files.hpp"
#include "support/strings.hpp"

namespace waste::server {
namespace {

std::string decode_inline(const Field& part, std::string_view base64) {
  auto bytes = decode_base64(base64);
  if (!bytes) part.refuse("is not valid base64");
  return std::move(*bytes);
}

std::string read_local(const Field& part, const std::filesystem::path& file, const ImagePolicy& policy) {
  if (!policy.local_files) part.refuse("is not a data: URL, and files are read only under --allow-local-images");
  std::error_code error;
  const std::uint64_t bytes = std::filesystem::file_size(file, error);  // fails for a pipe or a device
  if (error) part.refuse("names no regular file");
  policy.reserve(bytes);
  return read_file(file, bytes);
}

std::string image_bytes(const ImageSource& source, const ImagePolicy& policy) {
  const std::string_view address = source.address;
  const std::string start = ascii_lower(address.substr(0, 16));
  if (start.starts_with("data:")) {
    const std::size_t comma = address.find(',');
    if (comma == address.npos || !address.substr(0, comma).ends_with(";base64")) source.part.refuse("is not base64");
    return decode_inline(source.part, address.substr(comma + 1));
  }
  if (source.is_base64) return decode_inline(source.part, address);
  constexpr std::string_view file_scheme = "file://";
  if (start.starts_with(file_scheme)) {
    return read_local(source.part, percent_decode(address.substr(file_scheme.size())), policy);
  }
  if (start.find("://") != std::string::npos) source.part.refuse("is a URL, which is never fetched; send a data: URL");
  return read_local(source.part, address, policy);
}

}  // namespace

Image load_image(const ImageSource& source, const ImagePolicy& policy) {
  if (!policy.accepted) {
    source.part.refuse("is an image, which needs a model with vision and a server started with --vision",
                       "vision_disabled");
  }
  try {
    return {source.part.path(), image_bytes(source, policy)};
  } catch (const Error& error) {
    throw ApiError(400, error.what(), source.part.path());
  }
}

Image load_image(const ImageSource& source, const ImagePolicy& policy, const Tokenizer& tokenizer) {
  Image image = load_image(source, policy);
  try {
    tokenizer.encode_image(image);
  } catch (const Error& error) {
    throw ApiError(400, error.what(), image.name);
  }
  return image;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned byte = 0;
    const char* digits = text.data() + at + 1;
    const bool escape =
        text[at] == '%' && at + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += escape ? static_cast<char>(byte) : text[at];
    if (escape) at += 2;
  }
  return decoded;
}

}  // namespace waste::server
