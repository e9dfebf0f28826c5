#pragma once

#include <string>
#include <string_view>

#include "checkpoint/source.hpp"

namespace waste::checkpoint {

inline constexpr std::string_view hub_scheme = "hf:";

/// Whether the hub allows `text` as an owner, a model's name or a commit.
bool is_hub_word(std::string_view text);

/// From hf:OWNER/NAME[@REVISION], without a commit. Throws at any other form.
Origin parse_hub_name(const std::string& name);

}  // namespace waste::checkpoint
