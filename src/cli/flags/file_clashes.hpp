#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace waste::cli {

struct NamedFile {
  std::string flag;
  std::filesystem::path path;
  bool is_output = false;
};

/// Throws UsageError if an output is, by any name, another of `files` or the file behind a standard stream.
void require_separate_outputs(std::vector<NamedFile> files);

}  // namespace waste::cli
