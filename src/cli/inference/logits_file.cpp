#include "cli/inference/logits_file.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <system_error>
#include <vector>

#include "io/links.hpp"
#include "support/utf8.hpp"

namespace waste::cli {
namespace {

static_assert(std::endian::native == std::endian::little, "--logits-out writes floats as they are in memory");

/// The file has no header. Other bytes, read as floats, soon give one that is vast, minute or not a number.
bool reads_as_logits(std::string_view start) {
  constexpr std::size_t smallest_vocab = 16;
  std::vector<float> values(start.size() / sizeof(float));
  if (values.size() < smallest_vocab || start.size() % sizeof(float) != 0 || is_valid_utf8(start)) return false;
  std::memcpy(values.data(), start.data(), start.size());
  return std::ranges::all_of(values, [](float x) { return x == 0 || (std::abs(x) > 1e-20F && std::abs(x) < 1e4F); });
}

/// Another model's logits are of the kind too, except in a container, whose weights are also bare floats.
FileKind logits_kind(const std::filesystem::path& path, std::size_t vocab) {
  return {"a file of logits", [path, vocab](std::string_view start) {
            std::error_code absent;
            const std::filesystem::path file = io::real_path(path);
            const bool may_be_weights =
                exists(file.parent_path() / "manifest.json", absent) &&
                (file.filename() == "trunk.bin" || file_size(file, absent) % (vocab * sizeof(float)) != 0);
            return !may_be_weights && reads_as_logits(start);
          }};
}

}  // namespace

LogitsFile::LogitsFile(const std::filesystem::path& path, std::size_t vocab) : file_(path, logits_kind(path, vocab)) {}

}  // namespace waste::cli
