#pragma once

#include <cstdint>
#include <filesystem>

#include "convert/job.hpp"

namespace waste::convert {

struct Space {
  std::filesystem::path directory;
  std::uint64_t needed_bytes = 0;  ///< the most that free space will fall by
  std::uint64_t free_bytes = 0;
};

/// Of the output directory's drive, unless that has room and a drive that its links lead to has not.
Space tightest_space(const Job& job);

/// Throws unless every drive has room.
void require_space(const Job& job);

}  // namespace waste::convert
