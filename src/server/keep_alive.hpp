#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace waste::server {

/// How long an idle model stays loaded.
using KeepAlive = std::chrono::duration<double>;
inline constexpr KeepAlive for_ever = std::chrono::hours(24 * 365 * 100);

/// Seconds, or a sum such as 1h30m in ms, s, m and h. Any negative time is for ever. Nothing if it is none of those.
std::optional<KeepAlive> parse_keep_alive(std::string_view text);

}  // namespace waste::server
