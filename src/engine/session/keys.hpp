#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "support/checksum.hpp"

namespace waste::engine {

/// What a position was computed from: its token, or for an image's rows a negative hash of the file. Two sequences
/// have the same state as far as their keys agree.
using Key = std::int64_t;

inline bool is_image(Key key) { return key < 0; }

/// An image has other rows under another patch budget, so their number is part of its key.
inline Key image_key(std::string_view file, std::size_t positions) {
  return static_cast<Key>((stable_hash(std::as_bytes(std::span(file))) + positions) | std::uint64_t{1} << 63);
}

/// How many positions of a state that holds `held` can serve `wanted`. Recurrent state serves whole or not at all.
inline std::size_t reusable(std::span<const Key> held, std::span<const Key> wanted, bool can_rewind) {
  const auto common = static_cast<std::size_t>(std::ranges::mismatch(held, wanted).in1 - held.begin());
  return can_rewind || common == held.size() ? common : 0;
}

}  // namespace waste::engine
