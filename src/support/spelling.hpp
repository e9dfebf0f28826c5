#pragma once

#include <span>
#include <string>
#include <string_view>

namespace waste {

/// As "; did you mean A or B?", naming those of `candidates` that `typed` is a slip for, a short form of or a long form
/// of. Empty if there are none.
std::string did_you_mean(std::string_view typed, std::span<const std::string> candidates);

}  // namespace waste
