#pragma once

#include <memory>

#include "io/reader.hpp"
#include "tests/helpers/skip.hpp"

namespace waste::test {

/// Null, with the case skipped, where io_uring is forbidden or not built.
inline std::shared_ptr<io::Reader> uring_or_skip(std::size_t depth) {
  try {
    return io::make_uring_reader(depth);
  } catch (const io::Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    skip(error.what());
    return nullptr;
  }
}

}  // namespace waste::test
