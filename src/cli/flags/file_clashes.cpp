#include "cli/flags/file_clashes.hpp"

#include <fmt/format.h>

#include <system_error>

#include "cli/flags/flags.hpp"
#include "io/descriptor.hpp"

namespace waste::cli {
namespace {

/// Such an output is written through, and replaces nothing.
bool names_descriptor(const std::filesystem::path& path) {
  const std::string name = path.string();
  return name == "-" || name.starts_with("/dev/std") || name.starts_with("/dev/fd/") || name.starts_with("/proc/");
}

bool is_same_ordinary_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  if (const std::optional<io::FileStatus> first = io::path_status(a)) {
    const std::optional<io::FileStatus> second = io::path_status(b);
    return first->kind == io::FileStatus::Kind::regular && second && first->is_same_file(*second);
  }
  std::error_code absent;
  const std::filesystem::path future = weakly_canonical(absolute(a, absent), absent);
  return !future.empty() && future == weakly_canonical(absolute(b, absent), absent);
}

}  // namespace

void require_separate_outputs(std::vector<NamedFile> files) {
  files.push_back({"standard input", "/dev/stdin"});
  files.push_back({"standard output", "/dev/stdout"});
  files.push_back({"standard error", "/dev/stderr"});
  for (const NamedFile& output : files) {
    if (!output.is_output || names_descriptor(output.path)) continue;
    for (const NamedFile& other : files) {
      if (other.flag == output.flag || !is_same_ordinary_file(output.path, other.path)) continue;
      throw UsageError(fmt::format("{} would replace {}, which is also {}; use another name", output.flag,
                                   output.path.string(), other.flag));
    }
  }
}

}  // namespace waste::cli
