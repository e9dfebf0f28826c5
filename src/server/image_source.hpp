#pragma once

#include <cstdint>
#include <functional>

#include "server/request.hpp"

namespace waste::server {

struct ImagePolicy {
  bool accepted = false;
  bool local_files = false;
  /// Told a file's size before it is read. Throws if there is no room for it.
  std::function<void(std::uint64_t bytes)> reserve;
};

/// Reads a data: URL or, where allowed, a file. Never fetches anything. The image is named by its part's path.
Image load_image(const ImageSource& source, const ImagePolicy& policy);
/// Also throws a 400 if the file is not an image that this model can take.
Image load_image(const ImageSource& source, const ImagePolicy& policy, const Tokenizer& tokenizer);

/// Undoes %XX.
std::string percent_decode(std::string_view text);

}  // namespace waste::server
