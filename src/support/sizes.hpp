#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace waste {

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t unit) { return (value + unit - 1) / unit; }
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) { return divide_up(value, unit) * unit; }

/// Bytes from 4096, 8G, 8GB, 8GiB or 1.5g. K, M, G and T are powers of 1024 however they are spelled.
std::optional<std::uint64_t> parse_size(std::string_view text);

/// As "1.3 GiB" or "12 bytes".
std::string format_size(std::uint64_t bytes);

}  // namespace waste
