#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "support/output_file.hpp"

namespace waste::cli {

/// What --logits-out writes: rows of little-endian f32.
class LogitsFile {
 public:
  LogitsFile(const std::filesystem::path& path, std::size_t vocab);

  void add(std::span<const float> logits) { file_.write(std::as_bytes(logits)); }
  void commit() { file_.commit(); }

 private:
  OutputFile file_;
};

}  // namespace waste::cli
