#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/job.hpp"

namespace waste::convert {

/// Reads a job's output from the drive, past the page cache, which would hide what the drive made of a write.
class ReadBack {
 public:
  explicit ReadBack(const Job& job) : job_(job) {}

  /// What is stored in a step's place, until the next call. Nothing if it cannot all be read.
  std::optional<std::span<const std::byte>> read(const Step& step);
  /// The same, but throws unless the step at `index` reads back with the checksum that `journal` has for it.
  std::span<const std::byte> require(std::size_t index, const Journal& journal);
  void require_file(const std::string& name, std::string_view bytes);

 private:
  std::optional<std::span<const std::byte>> read(std::span<const Placement> placements);
  [[noreturn]] void refuse(std::string_view file) const;

  const Job& job_;
  std::vector<std::byte> buffer_;
};

}  // namespace waste::convert
