#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/rounding.hpp"

namespace waste {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;

/// Bytes from 4096, 8G, 8GB, 8GiB or 1.5g. K, M, G and T are powers of 1024 however they are spelled.
std::optional<std::uint64_t> parse_size(std::string_view text);

/// As "1.3 GiB" or "12 bytes".
std::string format_size(std::uint64_t bytes);

}  // namespace waste
