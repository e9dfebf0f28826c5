#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "io/error.hpp"
#include "waste/error.hpp"

namespace waste {

/// Throws an Error. The message says what is wrong, where, and if possible what to do.
template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(code, fmt::format(message, std::forward<Args>(args)...));
}

/// As "cannot open FILE: Permission denied".
[[noreturn]] inline void fail_with_errno(std::string_view action, const std::filesystem::path& path) {
  const int error = errno;
  throw io::Error::from_errno(action, path.string(), error);
}

}  // namespace waste
