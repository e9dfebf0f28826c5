#pragma once

#include <fmt/core.h>

#include <utility>

#include "waste/error.hpp"

namespace waste {

/// Throws an Error. The message says what is wrong, where, and if possible what to do.
template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> message, Args&&... args) {
  throw Error(code, fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace waste
