#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>

#include "support/files.hpp"

namespace waste::cli {

/// A file that a flag names. An ordinary one is replaced only by commit(); a link, pipe or device such as /dev/stdout
/// is written through.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);

  void write(std::string_view bytes);
  void commit();

 private:
  void check_stream() const;

  std::filesystem::path path_;
  std::optional<AtomicFile> atomic_;
  std::ofstream stream_;
};

}  // namespace waste::cli
