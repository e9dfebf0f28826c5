#pragma once

#include <fmt/format.h>

#include <random>
#include <string>
#include <string_view>

namespace waste {

/// 24 random hexadecimal digits after `prefix`.
inline std::string random_id(std::string_view prefix) {
  std::random_device device;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, device(), device(), device());
}

}  // namespace waste
